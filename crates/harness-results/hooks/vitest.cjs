// Runs in each vitest worker. The worker's state has `current`, the file, suite or test that is running.
// Watching it needs no reporter and no setup file, so the user's configuration stays as it is.
'use strict';

const journal = require('./journal.cjs');

/**
 * @typedef {object} Task
 * @property {string} type
 * @property {string} name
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

/** @param {Task | undefined} task */
function onCurrent(task) {
  for (const [test, id] of running) {
    if (task && test.result?.duration === undefined) continue;
    running.delete(test);
    journal.mark('E', id);
    report(test, id);
  }
  if (!task) {
    if (file) for (const [rest, id] of unreported ?? nameTasks(file)) report(rest, id);
    file = unreported = undefined;
    // Without isolation, the next file may bring a new state.
    Object.defineProperty = catchState;
  } else if (task.filepath) {
    file = task;
    stopCatching();
  } else if (!task.tasks && file) {
    unreported ??= nameTasks(file);
    const id = unreported.get(task);
    if (!id) return;
    unreported.delete(task);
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
      journal.claim();
      journal.watch(args[2].value, 'current', onCurrent);
    }
    return Reflect.apply(target, self, args);
  },
});

function stopCatching() {
  if (Object.defineProperty === catchState) Object.defineProperty = defineProperty;
}

Object.defineProperty = catchState;
