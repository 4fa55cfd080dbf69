// Keeps our variables in the environment from the command down to its test runner, and no further.
// hooks.rs sets them, and _harness_environment.py does the same as this file for Python.
'use strict';

const { readFileSync } = require('node:fs');

const PRELOAD = `--require "${__dirname.replace(/["\\]/g, '\\$&')}/preload.cjs"`;
const SHIMS = `${__dirname}/bin`;
/** @type {Record<string, string>} */
const defaults = JSON.parse(readFileSync(`${__dirname}/variables.json`, 'utf8'));

/** @typedef {Record<string, string | undefined>} Env */

const withoutShims = (/** @type {string} */ path) => path.split(':').filter((folder) => folder !== SHIMS);

/**
 * Puts back what a script has replaced or a task runner has filtered out.
 * @param {Env} env
 */
function restore(env) {
  if ((env.HARNESS_HOOKS ?? __dirname) !== __dirname) return;
  for (const [name, value] of Object.entries(defaults)) env[name] ??= value;
  const { NODE_OPTIONS, PYTHONPATH, PATH } = env;
  if (!NODE_OPTIONS?.includes(PRELOAD)) env.NODE_OPTIONS = NODE_OPTIONS ? `${NODE_OPTIONS} ${PRELOAD}` : PRELOAD;
  if (!PYTHONPATH?.includes(__dirname)) env.PYTHONPATH = PYTHONPATH ? `${__dirname}:${PYTHONPATH}` : `${__dirname}/`;
  if (PATH) env.PATH = [SHIMS, ...withoutShims(PATH)].join(':');
}

/** Yarn, for one, puts a `node` of its own ahead of our shim, and its shell starts programs itself. */
function restoreInChildren() {
  const prototype = /** @type {any} */ (require('node:child_process').ChildProcess.prototype);
  const { spawn } = prototype;
  prototype.spawn = function (/** @type {{ envPairs?: string[] }} */ options) {
    if (!isClaimed() && options.envPairs?.some((pair) => pair.startsWith('PATH='))) {
      const env = Object.fromEntries(options.envPairs.map((pair) => pair.split(/=(.*)/s, 2)));
      restore(env);
      options.envPairs = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    }
    return spawn.call(this, options);
  };
}

let claimed = false;
/** Whether this process runs tests. */
const isClaimed = () => claimed;

/**
 * Takes the hooks out of the environment, so that what a test starts is neither slowed nor reported.
 * @param {Env} env
 */
function claim(env = process.env) {
  claimed = true;
  const theirs = {
    NODE_OPTIONS: env.NODE_OPTIONS?.replace(` ${PRELOAD}`, '').replace(PRELOAD, ''),
    PYTHONPATH: env.PYTHONPATH?.replace(`${__dirname}:`, '').replace(`${__dirname}/`, ''),
    PATH: env.PATH && withoutShims(env.PATH).join(':'),
    HARNESS_HOOKS: '',
    HARNESS_MARKS: '',
  };
  for (const [name, value] of Object.entries(theirs)) {
    if (value) env[name] = value;
    else if (env[name]) delete env[name];
  }
}

module.exports = { claim, isClaimed, restore, restoreInChildren };
