// Wraps jest-circus, which runs each file, in jest's main process or in a worker.
'use strict';

const { claim } = require('./environment.cjs');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

/**
 * Circus keeps an error alone or paired with the place of the test.
 * @param {any[]} errors
 */
const firstOf = ([error]) => (Array.isArray(error) ? error[0] : error);

/**
 * A copy of a test that has not run yet, with lists of its own for its errors.
 * @param {any} test
 */
function copyOf(test) {
  const copy = { ...test, errors: [], retryReasons: [] };
  if (test.unhandledRejectionErrorByPromise) copy.unhandledRejectionErrorByPromise = new Map();
  return copy;
}

/** @param {string} path @param {(titles: string[]) => journal.Id} identify @param {any} environment */
function eventHandler(path, identify, environment) {
  const unique = journal.numbering();
  /**
   * The tests whose last word is not written yet.
   * @type {Map<any, journal.Id>}
   */
  const ids = new Map();

  /** @param {any} block @param {string[]} outer */
  function nameTests(block, outer) {
    for (const child of block.children) {
      const titles = [...outer, child.name];
      if (child.children) nameTests(child, titles);
      else ids.set(child, unique(identify(titles)));
    }
  }

  /** Skips what is out of focus, and adds copies of what is to repeat. @param {any} block */
  function narrow(block) {
    block.children = block.children.flatMap((/** @type {any} */ child) => {
      const id = ids.get(child);
      if (!id) {
        narrow(child);
        return [child];
      }
      const runs = focus.runs(path, id);
      if (runs === 0) child.mode = 'skip';
      if (runs <= 1) return [child];
      child.concurrent = false;
      const copies = Array.from({ length: runs - 1 }, () => copyOf(child));
      for (const copy of copies) ids.set(copy, id);
      return [child, ...copies];
    });
  }

  /** @type {Set<any>} */
  const running = new Set();
  /** @type {Map<journal.Id, [string, number][]>} */
  const snapshotCounts = new Map();

  /** Jest numbers a test's snapshots as it meets them, so a repeat would write new ones. @param {journal.Id} id */
  function rewindSnapshots(id) {
    const counts = environment.global[Symbol.for('$$jest-matchers-object')]?.state?.snapshotState?.['_counters'];
    if (!counts) return;
    const before = snapshotCounts.get(id) ?? [...counts];
    snapshotCounts.set(id, before);
    counts.clear();
    for (const [name, count] of before) counts.set(name, count);
  }

  /** @param {any} test @param {any} state */
  function mayRetry(test, state) {
    for (let block = test.parent; block; block = block.parent) if (state.describeRetryOptions?.has(block)) return true;
    return test.invocations <= Number(environment.global[Symbol.for('RETRY_TIMES')] ?? 0);
  }

  const observe = journal.guarded((/** @type {any} */ event, /** @type {any} */ state) => {
    const { name, test = event.hook?.type === 'beforeEach' ? state.currentlyRunningTest : undefined } = event;
    if (name === 'run_start') nameTests(state.rootDescribeBlock, []);
    if (name === 'run_start' && focus.isSet) narrow(state.rootDescribeBlock);
    if (name === 'run_finish') {
      for (const [{ errors }, id] of ids) if (errors.length > 0) journal.record(id, 'failed', firstOf(errors));
      const errors = state.unhandledErrors;
      if (errors.length > 0) journal.record(identify([journal.THE_HOOKS]), 'failed', firstOf(errors));
    }
    const id = ids.get(test);
    if (!id) return;
    // Before 29.6 there is no `test_started`, and a test shows itself by its first hook or its body.
    const starts = name === 'test_started' || name === 'test_fn_start' || (name === 'hook_start' && running.size === 0);
    if (starts && !running.has(test)) {
      running.add(test);
      if (focus.repeats > 0) rewindSnapshots(id);
      journal.begin(id);
    }
    if (name === 'test_skip' || name === 'test_todo') journal.record(id, 'skipped');
    if (name !== 'test_done') return;
    running.delete(test);
    journal.end(id, test.errors.length > 0);
    const step = test.errors.length === 0 ? 'passed' : mayRetry(test, state) ? 'retrying' : 'failed';
    journal.record(id, step, firstOf(test.errors));
    if (step === 'failed') ids.delete(test);
  });

  // Circus awaits a handler with no timeout running.
  return (/** @type {any} */ event, /** @type {any} */ state) => {
    observe(event, state);
    const { name, test, hook } = event;
    const precedesTeardown =
      /^test_fn_(success|failure)$/.test(name) || (name === 'hook_failure' && hook.type === 'beforeEach');
    const id = ids.get(test);
    return precedesTeardown && id && test.errors.length > 0 ? journal.keep(id) : undefined;
  };
}

/** @param {(...args: any[]) => Promise<unknown>} runFile */
function observed(runFile) {
  return (/** @type {any[]} */ ...args) => {
    const [, config, environment, , path] = args;
    const identify = (/** @type {string[]} */ titles) => journal.identify(path, titles, config.displayName?.name);
    journal.guarded(() => {
      journal.announce('jest', 'reporting');
      claim();
      claim(environment.global.process.env);
      journal.tellStudy('onContext', environment.global);
      const ours = eventHandler(path, identify, environment);
      const theirs = environment.handleTestEvent?.bind(environment);
      environment.handleTestEvent = (/** @type {unknown} */ event, /** @type {unknown} */ state) => {
        const pending = theirs?.(event, state);
        // Theirs may change the result, so ours goes last.
        return pending?.then ? pending.then(() => ours(event, state)) : ours(event, state);
      };
    })();
    return journal.failOnRejection(runFile(...args), () => identify([journal.THE_FILE]));
  };
}

/**
 * Drops the files that are out of focus from those that the user's filters have left.
 * @param {any} core
 */
function narrowFiles(core) {
  const { prototype } = core.SearchSource;
  const { getTestPaths } = prototype;
  prototype.getTestPaths = async function (/** @type {unknown[]} */ ...args) {
    const found = await getTestPaths.apply(this, args);
    return { ...found, tests: found.tests.filter((/** @type {any} */ test) => focus.wantsFile(test.path)) };
  };
  // An earlier runner in a chained script may have none of the files, and must still pass.
  const runCLI = (/** @type {object} */ argv, /** @type {unknown} */ projects) =>
    core.runCLI({ ...argv, passWithNoTests: true, shard: undefined }, projects);
  return { ...core, __esModule: true, runCLI };
}

/** @param {NodeJS.Module} loaded Jest's core, or the module of jest-circus that runs a file. */
module.exports = (loaded) => {
  if (!loaded.filename.endsWith('/runner.js')) {
    if (!process.argv.some((word) => /^(-[vh]|--(version|help|clear-?cache|show-?config|list-?tests))$/i.test(word))) {
      journal.announce('jest', 'started', journal.versionOf(loaded.filename));
    }
    if (focus.isSet) loaded.exports = narrowFiles(loaded.exports);
    return;
  }
  const runFile = loaded.exports.default ?? loaded.exports;
  if (typeof runFile === 'function') loaded.exports = observed(runFile);
};
