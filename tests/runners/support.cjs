// What the JavaScript fixtures share.
const { spawnSync } = require('node:child_process');
const { appendFileSync } = require('node:fs');

/** Leaves a line among the marks, to show what they enclose. */
exports.trace = (word) => appendFileSync(process.env.TRACE, `${word}\n`);

exports.boom = () => {
  throw new Error('boom');
};

let tries = 0;
exports.failOnce = () => tries++ === 0 && exports.boom();

/** Starts a runner of its own, whose tests are not the command's. */
exports.nest = (env) => {
  const seen = Object.entries(env).filter(([name, value]) => name.startsWith('HARNESS_') || (!['TRACE', 'GOENV'].includes(name) && value.includes('/hooks')));
  if (seen.length > 0) throw new Error(`the environment holds ${seen}`);
  const mocha = `${__dirname}/node_modules/mocha/bin/mocha.js`;
  const { status } = spawnSync(process.execPath, [mocha, '--no-config', `${__dirname}/mocha/nested.cjs`], { env });
  if (status !== 0) throw new Error('the nested run failed');
};

/** The attempt has a process group of its own. */
exports.killAttempt = () => process.kill(0, 'SIGKILL');

/** Declares a test that starts a server and fails, and a teardown that stops the server. */
exports.failWithServer = (test, afterEach) => {
  const server = require('node:net').createServer((socket) => socket.end('hello'));
  afterEach(() => {
    server.close();
    exports.trace('after');
  });
  test('fails with a server', async () => {
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    exports.trace(server.address().port);
    exports.boom();
  });
};
