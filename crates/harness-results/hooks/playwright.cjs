// In Playwright's main process this is a reporter beside the user's own. In a worker it marks the tests.
'use strict';

const { readFileSync, writeFileSync } = require('node:fs');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

/** @typedef {{ id: string, retries: number, expectedStatus: string, parent: any, titlePath(): string[], outcome(): string }} Test */

/**
 * Workers know a test only by Playwright's key, so the reporter leaves them our ids.
 * @param {number} pid
 */
const idsPath = (pid) => `${__dirname}/playwright-${pid}.json`;

module.exports = class Reporter {
  /** @type {Map<string, journal.Id>} */
  ids = new Map();
  /** @type {Set<Test>} */
  retrying = new Set();

  constructor() {
    delete process.env.PW_TEST_REPORTER;
  }

  printsToStdio = () => false;

  onBegin = journal.guarded((/** @type {unknown} */ _config, /** @type {{ allTests(): Test[] }} */ suite) => {
    const unique = journal.numbering();
    for (const test of suite.allTests()) {
      const [, project, , ...titles] = test.titlePath();
      let file = test.parent;
      while (file.type === 'describe') file = file.parent;
      this.ids.set(test.id, unique(journal.identify(file.location?.file, titles, project)));
    }
    writeFileSync(idsPath(process.pid), JSON.stringify([...this.ids]));
  });

  /** @param {Test} test @param {journal.Step} step @param {unknown} [error] */
  record(test, step, error) {
    const id = this.ids.get(test.id);
    if (id) journal.record(id, step, error);
  }

  onTestEnd = journal.guarded((/** @type {Test} */ test, /** @type {any} */ { status, retry, error }) => {
    if (status === 'interrupted') return;
    if (status === 'skipped') return this.record(test, 'skipped');
    this.retrying.delete(test);
    if (status === test.expectedStatus) return this.record(test, 'passed');
    if (retry < test.retries) this.retrying.add(test);
    this.record(test, retry < test.retries ? 'retrying' : 'failed', error ?? `${status}, but expected to fail`);
  });

  onError = journal.guarded((/** @type {any} */ error) => {
    if (error.location) journal.record(journal.identify(error.location.file, [journal.THE_FILE]), 'failed', error);
  });

  // A limit on failures can end the run before a promised retry.
  onEnd = journal.guarded(() => this.retrying.forEach((test) => this.record(test, 'failed')));
};

/** @param {(...args: any[]) => boolean} send */
function markTests(send) {
  /** @type {Map<string, journal.Id>} */
  const ids = new Map(JSON.parse(readFileSync(idsPath(process.ppid), 'utf8')));
  const onMessage = journal.guarded((/** @type {any} */ { params: { method, params } }) => {
    const id = ids.get(params.testId);
    if (id && method === 'testBegin') journal.begin(id);
    if (id && method === 'testEnd') journal.end(id, ![params.expectedStatus, 'skipped'].includes(params.status));
  });
  journal.claim();
  process.send = (/** @type {any[]} */ ...args) => {
    onMessage(args[0]);
    return Reflect.apply(send, process, args);
  };
}

if (process.send && process.argv[1].includes('/playwright/lib/')) markTests(process.send);
else process.env.PW_TEST_REPORTER ||= __filename;
if (process.argv[2] === 'test' && focus.isSet) {
  process.argv.push('--pass-with-no-tests', ...focus.files.map((file) => file.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')));
}
