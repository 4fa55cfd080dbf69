// Listens to mocha's runner, in its only process or in each worker of `--parallel`.
'use strict';

const { existsSync, realpathSync } = require('node:fs');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

const [, home] = /^(.*\/mocha)\/(?:bin|lib)\//.exec(realpathSync(process.argv[1])) ?? [];
// From version 12 the package's entry is an ES module around this file.
const Mocha = require(`${home}/lib/mocha.${existsSync(`${home}/lib/mocha.cjs`) ? 'cjs' : 'js'}`);

/** @param {{ title: string }} hook */
const isEachHook = (hook) => /^"(before|after) each"/.test(hook.title);

/**
 * Every file is still loaded, since any may hold hooks for the whole run.
 * @param {any} suite
 * @param {(test: any) => journal.Id} idOf
 */
function narrow(suite, idOf) {
  suite.tests = suite.tests.flatMap((/** @type {any} */ test) =>
    Array.from({ length: focus.runs(test.file, idOf(test)) }, (_, run) => (run === 0 ? test : test.clone())),
  );
  if (focus.repeats > 0) suite.bail(false);
  for (const inner of suite.suites) narrow(inner, idOf);
}

/** @param {any} runner */
function listen(runner) {
  const unique = journal.numbering();
  /** @type {Map<unknown, journal.Id>} */
  const ids = new Map();
  /** @param {any} test */
  function idOf(test) {
    const original = test.retriedTest?.() ?? test;
    const id = ids.get(original) ?? unique(journal.identify(test.file, test.titlePath()));
    ids.set(original, id);
    return id;
  }
  runner.suite.eachTest(idOf);

  /** @type {journal.Id | undefined} */
  let running;
  let failed = false;
  // Mocha ends a test before its afterEach hooks, so the mark waits for whatever comes next.
  function leave() {
    if (running) journal.end(running, failed);
    running = undefined;
  }

  /** @type {Record<string, (subject: any, error?: unknown) => void>} */
  const listeners = {
    start: () => focus.isSet && narrow(runner.suite, idOf),
    suite: leave,
    'suite end': leave,
    hook: (hook) => isEachHook(hook) || leave(),
    test(test) {
      leave();
      running = idOf(test);
      failed = false;
      journal.begin(running);
    },
    pass: (test) => journal.record(idOf(test), 'passed'),
    pending: (test) => journal.record(idOf(test), 'skipped'),
    retry(test, error) {
      failed = true;
      journal.record(idOf(test), 'retrying', error);
    },
    fail(subject, error) {
      if (subject.type !== 'test' || idOf(subject) === running) failed = true;
      if (subject.type === 'test') return journal.record(idOf(subject), 'failed', error);
      const titles = [...(subject.parent?.titlePath() ?? []), journal.THE_HOOKS];
      journal.record(running ?? journal.identify(subject.file, titles), 'failed', error);
    },
  };
  for (const [event, listener] of Object.entries(listeners)) runner.on(event, journal.guarded(listener));
}

const { run } = Mocha.Runner.prototype;
Mocha.Runner.prototype.run = function (/** @type {unknown[]} */ ...args) {
  journal.guarded(listen)(this);
  return run.apply(this, args);
};

// Only a process that runs tests loads their files; one that starts others must pass the hooks on.
const { loadFilesAsync } = Mocha.prototype;
Mocha.prototype.loadFilesAsync = function (/** @type {unknown[]} */ ...args) {
  journal.claim();
  let loading = '';
  this.suite.on('pre-require', (/** @type {unknown} */ _, /** @type {string} */ file) => (loading = file));
  return journal.failOnRejection(loadFilesAsync.apply(this, args), () => journal.identify(loading, [journal.THE_FILE]));
};
