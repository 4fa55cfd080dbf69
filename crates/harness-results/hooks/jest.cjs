// Wraps jest-circus, which runs each file, in jest's main process or in a worker.
'use strict';

const focus = require('./focus.cjs');
const journal = require('./journal.cjs');
const modules = /** @type {any} */ (require('node:module').prototype);

/**
 * Circus keeps an error alone or paired with the place of the test.
 * @param {any[]} errors
 */
const firstOf = ([error]) => (Array.isArray(error) ? error[0] : error);

/** @param {(titles: string[]) => journal.Id} identify @param {any} environment */
function eventHandler(identify, environment) {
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

  /** @param {any} test @param {any} state */
  function mayRetry(test, state) {
    for (let block = test.parent; block; block = block.parent) if (state.describeRetryOptions?.has(block)) return true;
    return test.invocations <= Number(environment.global[Symbol.for('RETRY_TIMES')] ?? 0);
  }

  return journal.guarded((/** @type {any} */ { name, test }, /** @type {any} */ state) => {
    if (name === 'run_start') nameTests(state.rootDescribeBlock, []);
    if (name === 'run_finish') {
      for (const [{ errors }, id] of ids) if (errors.length > 0) journal.record(id, 'failed', firstOf(errors));
      const errors = state.unhandledErrors;
      if (errors.length > 0) journal.record(identify([journal.THE_HOOKS]), 'failed', firstOf(errors));
    }
    const id = ids.get(test);
    if (!id) return;
    if (name === 'test_started') journal.begin(id);
    if (name === 'test_skip' || name === 'test_todo') journal.record(id, 'skipped');
    if (name !== 'test_done') return;
    journal.mark('E', id);
    const step = test.errors.length === 0 ? 'passed' : mayRetry(test, state) ? 'retrying' : 'failed';
    journal.record(id, step, firstOf(test.errors));
    if (step === 'failed') ids.delete(test);
  });
}

/** @param {(...args: any[]) => Promise<unknown>} runFile */
function observed(runFile) {
  return (/** @type {any[]} */ ...args) => {
    const [, config, environment, , path] = args;
    const identify = (/** @type {string[]} */ titles) => journal.identify(path, titles, config.displayName?.name);
    journal.guarded(() => {
      journal.claim();
      journal.claim(environment.global.process.env);
      const ours = eventHandler(identify, environment);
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

if (!process.argv[1].includes('/jest-worker/')) focus.addArguments('--passWithNoTests', focus.asPattern);

const { load } = modules;
/** @this {NodeJS.Module} @param {string} path */
modules.load = function (path) {
  load.call(this, path);
  if (!/\/jest-circus\/(build\/)?runner\.js$/.test(path)) return;
  modules.load = load;
  const runFile = this.exports.default ?? this.exports;
  if (typeof runFile === 'function') this.exports = observed(runFile);
};
