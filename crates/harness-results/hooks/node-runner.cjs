// Runs in each process that uses node:test. A reporter would displace the default one and hear of a test too late to
// mark it, so this watches the fields of Node's own test objects.
// Its name must not look like a test file, since the temporary folder may lie inside the project.
'use strict';

const { AsyncResource, createHook } = require('node:async_hooks');
const { claim } = require('./environment.cjs');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

const startedByRunner = Boolean(process.env.NODE_TEST_CONTEXT);
/** The process of `node --test` itself, which starts one for each file unless isolation is off. */
const isRunner = !startedByRunner && process.execArgv.includes('--test');
if (startedByRunner && !focus.wantsFile(process.argv[1])) process.exit(0);
let declaredTests = false;
const unique = journal.numbering();
let explained = false;
/** @type {Promise<void> | undefined} */
let kept;

/** @param {any} test @returns {string[]} */
const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.name] : []);

/** @param {any} test */
function observe(test) {
  // The root and the hooks are tests too.
  if (!test.parent || test.constructor.name === 'FileTest') return;
  if (!declaredTests) journal.announce('node:test', 'reporting');
  declaredTests = true;
  claim();
  const path = isRunner ? (test.entryFile ?? test.loc?.file) : process.argv[1];
  const isSuite = test.constructor.name === 'Suite';
  const id = unique(journal.identify(path, [...titlesOf(test), ...(isSuite ? [journal.THE_HOOKS] : [])]));
  // A subtest is a step of its parent, and runs if that does.
  const isSubtest = test.parent.parent && test.parent.constructor.name !== 'Suite';
  if (!isSubtest && focus.runs(path, id) === 0 && !focus.wantsAnyIn(journal.identify(path, titlesOf(test)))) {
    Reflect.defineProperty(test, 'skipped', { get: () => true, set() {} });
    test.fn = () => {};
    return;
  }
  let running = false;
  journal.watch(test, 'error', (error) => {
    if (!error || test.isTodo || (isSuite && error.failureType === 'subtestsFailed')) return;
    // Whether an expected failure is the right one is known only at the end.
    if (test.expectFailure && !test.endTime) return;
    explained = true;
    if (running && !test.endTime) kept ??= journal.keep(id);
    journal.record(id, 'failed', error.cause ?? error);
  });
  if (isSuite) return;
  journal.watch(test, 'startTime', (time) => {
    if (!time || test.endTime || running) return;
    running = true;
    journal.begin(id);
  });
  journal.watch(test, 'endTime', (time) => {
    if (!time) return;
    if (running) journal.end(id, !test.passed && !test.isTodo);
    const skipped = !running || test.skipped || test.isTodo;
    const step = skipped ? 'skipped' : test.passed ? 'passed' : 'failed';
    explained ||= step === 'failed';
    journal.record(id, step, step === 'failed' ? test.error : undefined);
  });
}

/**
 * No hook and no other test starts while a failed one is kept.
 * @param {any} prototype
 */
function waitWhileKept(prototype) {
  const { run, runHook } = prototype;
  prototype.run = function (/** @type {unknown[]} */ ...args) {
    return kept ? kept.then(() => run.apply(this, args)) : run.apply(this, args);
  };
  prototype.runHook = async function (/** @type {string} */ hook, /** @type {any} */ args) {
    await kept;
    return runHook.call(this, hook, args);
  };
}

// The class is private, but its first instance shows itself to an async hook.
const finder = createHook({
  init: journal.guarded((_id, type, _trigger, resource) => {
    if (type !== 'Test') return;
    finder.disable();
    if (!isRunner) journal.announce('node:test', 'started', process.versions.node);
    // The first may be of a subclass, such as a suite.
    let prototype = Object.getPrototypeOf(resource);
    while (Object.getPrototypeOf(prototype) !== AsyncResource.prototype) prototype = Object.getPrototypeOf(prototype);
    if (journal.keepsFailures) waitWhileKept(prototype);
    // The constructor assigns this once the test has its name and its parent.
    Reflect.defineProperty(prototype, 'startTime', {
      configurable: true,
      set(value) {
        Reflect.defineProperty(this, 'startTime', { value, configurable: true, enumerable: true, writable: true });
        journal.guarded(observe)(this);
      },
    });
  }),
}).enable();

/** A file that declares no test is a test itself, as a script of plain assertions is. */
function reportFile() {
  const id = journal.identify(process.argv[1], [journal.THE_FILE]);
  /** @type {unknown} */
  let crash;
  process.on('uncaughtExceptionMonitor', (error) => (crash ??= error));
  process.on(
    'exit',
    journal.guarded((/** @type {number} */ status) => {
      if (status === 0 && !declaredTests) journal.record(id, 'passed');
      if (status !== 0 && !explained) journal.record(id, 'failed', crash ?? `exited with status ${status}`);
    }),
  );
}

// Each file has a result, so if there is none, no file was found.
if (isRunner) journal.announce('node --test', 'reporting');
if (startedByRunner) {
  reportFile();
  claim();
}
