// Runs in the process that `node --test` starts for each file. A reporter would displace the default one and hear
// of a test too late to mark it, so this watches the fields of Node's own test objects.
'use strict';

const { createHook } = require('node:async_hooks');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

const path = process.argv[1];
if (!focus.wantsFile(path)) process.exit(0);
const unique = journal.numbering();
let explained = false;

/** @param {any} test @returns {string[]} */
const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.name] : []);

/** @param {any} test */
function observe(test) {
  // The root and the hooks are tests too.
  if (!test.parent) return;
  const isSuite = test.constructor.name === 'Suite';
  const id = unique(journal.identify(path, [...titlesOf(test), ...(isSuite ? [journal.THE_HOOKS] : [])]));
  // A subtest is a step of its parent, and runs if that does.
  const isSubtest = test.parent.parent && test.parent.constructor.name !== 'Suite';
  if (!isSubtest && focus.runs(path, id) === 0 && !focus.wantsAnyIn(journal.identify(path, titlesOf(test)))) {
    Reflect.defineProperty(test, 'skipped', { get: () => true, set() {} });
    test.fn = () => {};
    return;
  }
  journal.watch(test, 'error', (error) => {
    if (!error || test.isTodo || (isSuite && error.failureType === 'subtestsFailed')) return;
    explained = true;
    journal.record(id, 'failed', error.cause ?? error);
  });
  if (isSuite) return;
  let running = false;
  journal.watch(test, 'startTime', (time) => {
    if (!time || test.endTime || running) return;
    running = true;
    journal.begin(id);
  });
  journal.watch(test, 'endTime', (time) => {
    if (!time) return;
    if (running) journal.end(id, !test.passed && !test.isTodo);
    const skipped = !running || test.skipped || test.isTodo;
    journal.record(id, skipped ? 'skipped' : test.passed ? 'passed' : 'failed');
  });
}

// The class is private, but its first instance shows itself to an async hook.
const finder = createHook({
  init(_id, type, _trigger, resource) {
    if (type !== 'Test') return;
    finder.disable();
    // The constructor assigns this once the test has its name and its parent.
    Reflect.defineProperty(Object.getPrototypeOf(resource), 'startTime', {
      configurable: true,
      set(value) {
        Reflect.defineProperty(this, 'startTime', { value, configurable: true, enumerable: true, writable: true });
        journal.guarded(observe)(this);
      },
    });
  },
}).enable();

/** @type {unknown} */
let crash;
process.on('uncaughtExceptionMonitor', (error) => (crash ??= error));
process.on(
  'exit',
  journal.guarded((/** @type {number} */ status) => {
    if (status === 0 || explained) return;
    journal.record(journal.identify(path, [journal.THE_FILE]), 'failed', crash ?? `exited with status ${status}`);
  }),
);
journal.claim();
