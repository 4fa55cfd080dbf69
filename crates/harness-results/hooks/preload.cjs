// Every Node process of the command loads this. It passes the hooks on, and decides whether a runner's hook is wanted.
'use strict';

/**
 * The hook for a process that is known by how it was started.
 * @param {string} script
 */
function hookFor(script) {
  const { VITEST, NODE_TEST_CONTEXT } = process.env;
  if (NODE_TEST_CONTEXT || process.execArgv.includes('--test')) return 'node-runner';
  if (VITEST && (/\/tinypool\/|\/dist\/workers\//.test(script) || !require('node:worker_threads').isMainThread))
    return 'vitest';
  if (/\/vitest(\.mjs)?$/.test(script)) return 'vitest-main';
  if (/\/@?playwright((\/test)?\/cli\.js|\/lib\/(worker\/workerProcessEntry|common\/process)\.js)?$/.test(script))
    return 'playwright';
  if (script.endsWith('/turbo')) return 'turbo';
  return undefined;
}

/**
 * The hook for a runner that is known by a module that it loads, whichever program started it.
 * @param {string} path
 */
function hookForModule(path) {
  if (/\/(jest-circus\/(build\/)?runner|@jest\/core\/build\/(index|jest))\.js$/.test(path)) return 'jest';
  if (/\/mocha\/lib\/mocha\.c?js$/.test(path)) return 'mocha';
  return undefined;
}

/**
 * What we cannot hook runs as it would without us.
 * @param {() => unknown} action
 */
function attempt(action) {
  try {
    action();
  } catch {
    // If it is a runner, it is reported as having given no results.
  }
}

/**
 * Calls `listener` when a CommonJS module has loaded. Wrapping the loader would put a frame in every stack trace.
 * @param {(module: NodeJS.Module) => void} listener
 */
function onModule(listener) {
  Reflect.defineProperty(Object.getPrototypeOf(module), 'loaded', {
    configurable: true,
    get: () => false,
    set(value) {
      if (!value) return;
      Reflect.defineProperty(this, 'loaded', { value, configurable: true, enumerable: true, writable: true });
      attempt(() => listener(this));
    },
  });
}

/**
 * Calls `listener` for each of Node's own modules that is or gets loaded, which Node notes in a list.
 * @param {(name: string) => void} listener
 */
function onBuiltin(listener) {
  /** @type {string[]} */
  const list = Reflect.get(process, 'moduleLoadList');
  const tell = (/** @type {unknown} */ entry) => attempt(() => listener(String(entry).replace('NativeModule ', '')));
  list.slice().forEach(tell);
  const spy = new Proxy(Array.prototype, {
    set(...args) {
      const done = Reflect.set(...args);
      tell(args[2]);
      return done;
    },
  });
  Object.setPrototypeOf(list, spy);
}

function start() {
  const environment = require('./environment.cjs');
  environment.restore(process.env);
  attempt(() => require('node:fs').existsSync(`${__dirname}/study.cjs`) && require(`${__dirname}/study.cjs`));
  attempt(() => {
    const hook = hookFor(process.argv[1] ?? '');
    if (hook) require(`./${hook}.cjs`);
  });
  // What a test loads or starts is not the command's runner.
  onModule((loaded) => {
    const hook = hookForModule(loaded.filename);
    if (hook && !environment.isClaimed()) require(`./${hook}.cjs`)(loaded);
  });
  onBuiltin((name) => {
    if (name === 'child_process') environment.restoreInChildren();
    if (name === 'test' && !environment.isClaimed()) require('./node-runner.cjs');
  });
}

// Under a nested harness the variable names the inner one's folder. Some task runners pass on NODE_OPTIONS alone,
// in which the inner one comes last.
const { HARNESS_HOOKS, NODE_OPTIONS = '' } = process.env;
const last = NODE_OPTIONS.match(/"(\\.|[^"\\])*\/hooks\/preload\.cjs"/g)?.at(-1);
if (last && (HARNESS_HOOKS ?? last.slice(1, -'/preload.cjs"'.length).replace(/\\(.)/g, '$1')) === __dirname) {
  attempt(start);
}
