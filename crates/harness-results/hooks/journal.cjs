// What the hooks share: naming tests, and writing marks and results. journal.rs reads the lines.
'use strict';

// Taken now, before a test can mock files or clocks.
const { openSync, writeSync, closeSync, existsSync, readFileSync, realpathSync, constants } = require('node:fs');
const { dirname, relative } = require('node:path');
const { stringify } = JSON;
const { Buffer, clearInterval, setInterval } = globalThis;
const { hrtime } = process;
const root = readFileSync(`${__dirname}/root`, 'utf8');
const marksPath = process.env.HARNESS_MARKS ?? `${__dirname}/marks`;
const journalPath = `${__dirname}/journal`;
const MARK_OFFSET = 0x4841524b;
const MESSAGE_LIMIT = 8000;
let study = require.cache[`${__dirname}/study.cjs`];

/** @typedef {{ file: string, name: string }} Id */
/** @typedef {'began' | 'retrying' | 'kept' | 'released' | 'passed' | 'failed' | 'skipped'} Step */

function monotonicMs() {
  const [seconds, nanoseconds] = hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
const epoch = Date.now() + 0.5 - monotonicMs();

/**
 * No descriptor stays open, since a test may count them or close them all.
 * @param {string} path
 * @param {string} text
 * @param {number | null} position
 */
function append(path, text, position) {
  try {
    const fd = openSync(path, constants.O_WRONLY | constants.O_APPEND);
    try {
      writeSync(fd, text, position);
    } finally {
      closeSync(fd);
    }
    return true;
  } catch {
    return false;
  }
}

/**
 * Half a surrogate pair is not JSON to a strict reader.
 * @param {string} text
 */
const wellFormed = (text) => Buffer.from(text).toString();

/** @param {any} error @returns {string} */
function describe(error) {
  const stack = typeof error?.stack === 'string' ? error.stack : '';
  if (typeof error?.message !== 'string') return stack || String(error?.value ?? error);
  const frames = stack.split('\n').filter((/** @type {string} */ line) => /^\s+at /.test(line));
  return [error.name ? `${error.name}: ${error.message}` : error.message, ...frames].join('\n');
}

// Lines wait here while a test has the file system mocked at its root.
let unwritten = '';

/** @param {Id} id @param {Step} step @param {unknown} [error] */
function record(id, step, error) {
  const message = error == null ? undefined : wellFormed(describe(error).slice(0, MESSAGE_LIMIT));
  unwritten += `${stringify({ ...id, step, at: epoch + monotonicMs(), message })}\n`;
  if (append(journalPath, unwritten, null)) unwritten = '';
}

/**
 * Calls an export of study.cjs, which preload.cjs has loaded if the attempt is traced.
 * @param {'onMark' | 'onContext'} name
 * @param {unknown[]} args
 */
function tellStudy(name, ...args) {
  try {
    (study ??= require.cache[`${__dirname}/study.cjs`])?.exports[name]?.(...args);
  } catch {
    // The test is left unexplained.
  }
}

/** @param {'B' | 'E' | 'F'} edge @param {Id} id */
function mark(edge, id) {
  append(marksPath, `${edge}${stringify([id.file, id.name])}\n`, MARK_OFFSET);
}

/** @param {Id} id */
function begin(id) {
  record(id, 'began');
  mark('B', id);
  tellStudy('onMark', 'B', id);
}

/** @param {Id} id @param {boolean} failed */
function end(id, failed) {
  const edge = failed ? 'F' : 'E';
  tellStudy('onMark', edge, id);
  mark(edge, id);
}

/** @param {string | undefined} path @param {string[]} titles @param {string} [project] @returns {Id} */
function identify(path, titles, project) {
  const name = titles.join(' > ') + (project ? ` [${project}]` : '');
  return { file: path ? wellFormed(relative(root, path)) : '', name: wellFormed(name) };
}

/** Returns a function that numbers repeated ids. Call it in order of declaration, which no filter or shuffle moves. */
function numbering() {
  /** @type {Map<string, number>} */
  const uses = new Map();
  /** @param {Id} id @returns {Id} */
  return function unique(id) {
    const key = `${id.file}\0${id.name}`;
    const count = (uses.get(key) ?? 0) + 1;
    uses.set(key, count);
    return count === 1 ? id : unique({ file: id.file, name: `${id.name} #${count}` });
  };
}

/**
 * Wraps a callback so that a fault of ours cannot reach the runner.
 * @template {any[]} A
 * @param {(...args: A) => void} callback
 */
function guarded(callback) {
  return (/** @type {A} */ ...args) => {
    try {
      callback(...args);
    } catch {
      // The test is left unreported.
    }
  };
}

/**
 * Records a file's failure to load. A second subscriber to the promise would cut its async stack trace short.
 * @param {Promise<unknown>} loading
 * @param {() => Id} id
 */
function failOnRejection(loading, id) {
  return loading.catch((error) => {
    guarded(() => record(id(), 'failed', error))();
    throw error;
  });
}

/**
 * Tells `listener` of each assignment, and puts no frame on a test's stack.
 * @param {any} object
 * @param {string} key
 * @param {(value: any) => void} listener
 */
function watch(object, key, listener) {
  let value = object[key];
  const notify = guarded(listener);
  Reflect.defineProperty(object, key, {
    configurable: true,
    enumerable: true,
    get: () => value,
    set(next) {
      value = next;
      notify(next);
    },
  });
}

/**
 * The version of the package that a file belongs to.
 * @param {string} file
 * @returns {string}
 */
function versionOf(file) {
  for (let folder = dirname(realpathSync(file)); folder !== '/'; folder = dirname(folder)) {
    const manifest = `${folder}/package.json`;
    const version = existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).version;
    if (version) return String(version);
  }
  return '';
}

/**
 * Tells runners.rs of a runner. `reporting` promises that each test which it runs will be recorded.
 * @param {string} runner
 * @param {'started' | 'reporting'} state
 * @param {string} [version]
 */
function announce(runner, state, version) {
  append(journalPath, `${stringify({ runner, state, version })}\n`, null);
}

const keepPath = `${__dirname}/keep`;
const KEEP_POLL_MS = 20;
/** Whether failed tests are to wait before their teardown. */
const keepsFailures = existsSync(keepPath);

/**
 * Resolves when harnessctl lets a failed test go on. The event loop runs meanwhile, so the test's servers answer.
 * @param {Id} id
 * @returns {Promise<void> | undefined}
 */
function keep(id) {
  if (!keepsFailures || !existsSync(keepPath)) return undefined;
  record(id, 'kept');
  return new Promise((resolve) => {
    const timer = setInterval(() => {
      if (existsSync(keepPath)) return;
      clearInterval(timer);
      record(id, 'released');
      resolve();
    }, KEEP_POLL_MS);
  });
}

/** Stand in for a test's name where a file fails to load, and where a suite's own hook fails. */
const THE_FILE = '(the file)';
const THE_HOOKS = '(setup or teardown)';

module.exports = {
  THE_FILE,
  THE_HOOKS,
  announce,
  begin,
  end,
  failOnRejection,
  guarded,
  identify,
  keep,
  keepsFailures,
  numbering,
  record,
  tellStudy,
  versionOf,
  watch,
};
