// Runs in each vitest worker. The worker's state has `current`, the file, suite or test that is running.
// Watching it needs no reporter and no setup file, so the user's configuration stays as it is.
'use strict';

const { claim } = require('./environment.cjs');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

/**
 * @typedef {object} Task
 * @property {string} type
 * @property {string} name
 * @property {string} mode
 * @property {boolean} [concurrent]
 * @property {string} [filepath]
 * @property {string} [projectName]
 * @property {boolean} [fails]
 * @property {Task[]} [tasks]
 * @property {{ state: string, duration?: number, retryCount?: number, errors?: unknown[] }} [result]
 */

/** @type {Task | undefined} */
let file;
/**
 * The file's tasks that are yet to be reported.
 * @type {Map<Task, journal.Id> | undefined}
 */
let unreported;
/**
 * More than one where tests are concurrent.
 * @type {Map<Task, journal.Id>}
 */
const running = new Map();

/** @param {Task} root */
function nameTasks(root) {
  const unique = journal.numbering();
  const idOf = (/** @type {string[]} */ titles) => unique(journal.identify(root.filepath, titles, root.projectName));
  const ids = new Map([[root, idOf([journal.THE_FILE])]]);
  /** @param {Task} suite @param {string[]} outer */
  function visit(suite, outer) {
    for (const task of suite.tasks ?? []) {
      const titles = [...outer, task.name];
      ids.set(task, idOf(task.tasks ? [...titles, journal.THE_HOOKS] : titles));
      visit(task, titles);
    }
  }
  visit(root, []);
  return ids;
}

/**
 * The tests that are listed more than once in their suite.
 * @type {Map<Task, { runsLeft: number, failure?: Task['result'] }>}
 */
const repeated = new Map();

/**
 * Skips what is out of focus and lists again what is to repeat.
 * @param {Task} task
 * @returns {Task[]} What takes the task's place in its suite.
 */
function narrow(task) {
  const id = unreported?.get(task);
  let runs = id ? focus.runs(file?.filepath, id) : 1;
  if (task.tasks) {
    task.tasks = task.tasks.flatMap(narrow);
    runs = task.tasks.some((child) => child.mode === 'run') ? 1 : 0;
  }
  if (runs === 0) task.mode = 'skip';
  if (runs <= 1) return [task];
  task.concurrent = false;
  repeated.set(task, { runsLeft: runs });
  return Array(runs).fill(task);
}

/**
 * Vitest does not run a test that has a failed result, so a failure is set aside until the last repeat has ended.
 * @param {Task} test
 * @param {journal.Id} id
 */
function prepareRepeat(test, id) {
  const repeat = repeated.get(test);
  if (!repeat) return;
  if (test.result?.state === 'fail') repeat.failure ??= test.result;
  if (--repeat.runsLeft > 0) unreported?.set(test, id);
  else test.result = repeat.failure ?? test.result;
}

/** @param {Task} task @param {journal.Id} id */
function report({ result, tasks, fails }, id) {
  const error = result?.errors?.[0];
  if (tasks) {
    if (error) journal.record(id, 'failed', error);
  } else if (result?.state === 'fail') {
    journal.record(id, 'failed', error);
  } else if (result?.state === 'pass') {
    if (result.retryCount && !fails) journal.record(id, 'retrying', error);
    journal.record(id, 'passed');
  } else {
    journal.record(id, 'skipped');
  }
}

/**
 * Between a test and its teardown, with no timeout running, vitest awaits the optional `onTaskFinished` of its runner.
 * The runner is out of reach, so it inherits the method from `Object.prototype`, which it shares with the task.
 * @param {Task} task
 */
function keepFailures(task) {
  Reflect.defineProperty(Object.getPrototypeOf(task), 'onTaskFinished', {
    configurable: true,
    writable: true,
    value(/** @type {Task} */ test) {
      const id = running.get(test);
      return id && test.result?.state === 'fail' && !test.fails ? journal.keep(id) : undefined;
    },
  });
}

/** @param {Task | undefined} task */
function onCurrent(task) {
  for (const [test, id] of running) {
    if (task && test.result?.duration === undefined) continue;
    running.delete(test);
    journal.end(id, test.result?.state === 'fail' || Boolean(test.result?.retryCount && !test.fails));
    report(test, id);
    prepareRepeat(test, id);
  }
  if (!task) {
    if (file) for (const [rest, id] of unreported ?? nameTasks(file)) report(rest, id);
    file = unreported = undefined;
    // Without isolation, the next file may bring a new state.
    Object.defineProperty = catchState;
  } else if (task.filepath) {
    if (!file) journal.announce('vitest', 'reporting');
    file = task;
    stopCatching();
    // A file is current first while it is collected, and again when its tests are about to run.
    if (focus.isSet && !unreported && task.tasks?.length) {
      unreported = nameTasks(task);
      narrow(task);
    }
  } else if (!task.tasks && file) {
    unreported ??= nameTasks(file);
    const id = unreported.get(task);
    if (!id) return;
    unreported.delete(task);
    if (repeated.has(task)) task.result = undefined;
    if (journal.keepsFailures) keepFailures(task);
    running.set(task, id);
    journal.begin(id);
  }
}

// Vitest publishes the state with Object.defineProperty, which no setter can see. The stand-in is gone before a test file loads.
const { defineProperty } = Object;
const catchState = new Proxy(defineProperty, {
  apply(target, self, args) {
    if (args[1] === '__vitest_worker__' && args[2]?.value) {
      stopCatching();
      claim();
      journal.watch(args[2].value, 'current', onCurrent);
    }
    return Reflect.apply(target, self, args);
  },
});

function stopCatching() {
  if (Object.defineProperty === catchState) Object.defineProperty = defineProperty;
}

Object.defineProperty = catchState;
