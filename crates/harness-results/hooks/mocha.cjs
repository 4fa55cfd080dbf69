// Listens to mocha's runner, in its only process or in each worker of `--parallel`.
'use strict';

const { claim } = require('./environment.cjs');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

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
  /** @type {Promise<void> | undefined} */
  let kept;
  function noteFailure() {
    if (running && !failed && !tearingDown) kept = journal.keep(running);
    failed = true;
  }
  let tearingDown = false;
  if (journal.keepsFailures) {
    const { hookUp } = runner;
    // This runs the afterEach hooks, and no timeout is running when it is called.
    runner.hookUp = (/** @type {unknown[]} */ ...args) => {
      tearingDown = true;
      if (kept) void kept.then(() => hookUp.apply(runner, args));
      else hookUp.apply(runner, args);
      kept = undefined;
    };
  }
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
      failed = tearingDown = false;
      journal.begin(running);
    },
    pass: (test) => journal.record(idOf(test), 'passed'),
    pending: (test) => journal.record(idOf(test), 'skipped'),
    retry(test, error) {
      noteFailure();
      journal.record(idOf(test), 'retrying', error);
    },
    fail(subject, error) {
      if (subject.type !== 'test' || idOf(subject) === running) noteFailure();
      if (subject.type === 'test') return journal.record(idOf(subject), 'failed', error);
      const titles = [...(subject.parent?.titlePath() ?? []), journal.THE_HOOKS];
      journal.record(running ?? journal.identify(subject.file, titles), 'failed', error);
    },
  };
  for (const [event, listener] of Object.entries(listeners)) runner.on(event, journal.guarded(listener));
  journal.announce('mocha', 'reporting');
}

/** @param {NodeJS.Module} loaded The module of the class `Mocha`. */
module.exports = ({ exports: Mocha, filename }) => {
  const { run } = Mocha.Runner.prototype;
  Mocha.Runner.prototype.run = function (/** @type {unknown[]} */ ...args) {
    claim();
    journal.guarded(listen)(this);
    return run.apply(this, args);
  };

  const { run: start } = Mocha.prototype;
  Mocha.prototype.run = function (/** @type {unknown[]} */ ...args) {
    journal.guarded(() => journal.announce('mocha', 'started', journal.versionOf(filename)))();
    return start.apply(this, args);
  };

  // Only a process that runs tests loads their files; one that starts others must pass the hooks on.
  const { loadFilesAsync } = Mocha.prototype;
  if (!loadFilesAsync) return;
  Mocha.prototype.loadFilesAsync = function (/** @type {unknown[]} */ ...args) {
    claim();
    let loading = '';
    this.suite.on('pre-require', (/** @type {unknown} */ _, /** @type {string} */ file) => (loading = file));
    return journal.failOnRejection(loadFilesAsync.apply(this, args), () =>
      journal.identify(loading, [journal.THE_FILE]),
    );
  };
};
