// While a failure is replayed, only a part of the suite needs to run. focus.rs then writes `focus.json`.
'use strict';

const { existsSync, readFileSync } = require('node:fs');

/** @typedef {import('./journal.cjs').Id} Id */

const path = `${__dirname}/focus.json`;
/**
 * The files are absolute paths. An empty list means all.
 * @type {{ files: string[], tests: Id[], repeats: number }}
 */
const { files, tests, repeats } = existsSync(path)
  ? JSON.parse(readFileSync(path, 'utf8'))
  : { files: [], tests: [], repeats: 0 };

const isSet = files.length > 0;

/** @param {string | undefined} file */
const wantsFile = (file) => !isSet || !file || files.includes(file);

/**
 * How many times a test is to run.
 * @param {string | undefined} file
 * @param {Id} id
 */
function runs(file, id) {
  if (!wantsFile(file)) return 0;
  if (tests.length === 0) return 1;
  return tests.some((test) => test.file === id.file && test.name === id.name) ? 1 + repeats : 0;
}

/** @param {Id} id A suite, or a test with subtests. */
const wantsAnyIn = (id) => tests.some((test) => test.file === id.file && test.name.startsWith(`${id.name} > `));

module.exports = { files, isSet, repeats, runs, wantsAnyIn, wantsFile };
