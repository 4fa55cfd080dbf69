// In Playwright's main process this is a reporter beside the user's own. In a worker it marks the tests.
'use strict';

const { readFileSync, writeFileSync } = require('node:fs');
const { claim } = require('./environment.cjs');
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

  unique = journal.numbering();

  /** @param {Test} test @returns {[string | undefined, journal.Id]} Its file and its id. */
  identify(test) {
    const [, project, , ...titles] = test.titlePath();
    let file = test.parent;
    while (file.type === 'describe') file = file.parent;
    const id = this.ids.get(test.id) ?? this.unique(journal.identify(file.location?.file, titles, project));
    this.ids.set(test.id, id);
    return [file.location?.file, id];
  }

  // Older versions do not call this. Playwright refuses to leave out a test of a set-up project, which is as well.
  preprocess = journal.guarded((/** @type {any} */ { suite, testRun }) => {
    if (!focus.isSet) return;
    for (const test of suite.allTests()) {
      if (focus.runs(...this.identify(test)) === 0) journal.guarded(() => testRun.exclude(test))();
    }
  });

  onBegin = journal.guarded((/** @type {unknown} */ _config, /** @type {{ allTests(): Test[] }} */ suite) => {
    for (const test of suite.allTests()) this.identify(test);
    writeFileSync(idsPath(process.pid), JSON.stringify([...this.ids]));
    journal.announce('Playwright', 'reporting');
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

/**
 * The teardown is one step of the running test, and the test's clock stands still between steps.
 * @param {journal.Id} id
 */
function keepFailure(id) {
  const globals = Object.keys(require.cache).find((path) => /\/playwright\/lib\/(common\/)?globals\.js$/.test(path));
  const info = require.cache[globals ?? '']?.exports.currentTestInfo();
  const method = '_runAsStage' in info ? '_runAsStage' : '_runAsStep';
  const runStep = info[method].bind(info);
  info[method] = async (/** @type {{ title: string }} */ step, /** @type {unknown[]} */ ...rest) => {
    if (step.title === 'After Hooks' && ![info.expectedStatus, 'skipped'].includes(info.status)) await journal.keep(id);
    return runStep(step, ...rest);
  };
}

/** @param {(...args: any[]) => boolean} send */
function markTests(send) {
  /** @type {Map<string, journal.Id>} */
  const ids = new Map(JSON.parse(readFileSync(idsPath(process.ppid), 'utf8')));
  const onMessage = journal.guarded((/** @type {any} */ { params: { method, params } }) => {
    const id = ids.get(params.testId);
    if (id && method === 'testBegin') journal.begin(id);
    if (id && method === 'testBegin' && journal.keepsFailures) keepFailure(id);
    if (id && method === 'testEnd') journal.end(id, ![params.expectedStatus, 'skipped'].includes(params.status));
  });
  claim();
  process.send = (/** @type {any[]} */ ...args) => {
    onMessage(args[0]);
    return Reflect.apply(send, process, args);
  };
}

const OPTION_WITH_VALUE = /^(-[cgj]|--(config|grep|grep-invert|output|reporter|retries|shard|timeout|trace|workers))$/;

/** Naming the files saves loading the others. Beside a file filter of the user's own, it would widen that. */
function nameFocusedFiles() {
  const words = process.argv.slice(3);
  const isFilter = (/** @type {string} */ word, /** @type {number} */ at) =>
    !word.startsWith('-') && !OPTION_WITH_VALUE.test(words[at - 1]) && words[at - 1] !== '--project';
  const files = words.some(isFilter) ? [] : focus.files.map((file) => file.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  // An earlier runner in a chained script may have none of the files, and must still pass.
  process.argv.splice(3, 0, '--pass-with-no-tests', ...files);
}

if (process.send && process.argv[1].includes('/playwright/lib/')) {
  markTests(process.send);
} else if (process.argv[2] === 'test' && !process.argv.some((word) => /^(-h|--help|--list)$/.test(word))) {
  journal.announce('Playwright', 'started', journal.versionOf(process.argv[1]));
  process.env.PW_TEST_REPORTER ||= __filename;
  if (focus.isSet) nameFocusedFiles();
}
