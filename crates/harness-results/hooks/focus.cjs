// While a hunt replays a failure, only some of the suite's files need to run. `focus.json` then lists them.
'use strict';

const { existsSync, readFileSync } = require('node:fs');

const list = `${__dirname}/focus.json`;
/**
 * Absolute paths; `undefined` means all.
 * @type {string[] | undefined}
 */
const files = existsSync(list) ? JSON.parse(readFileSync(list, 'utf8')) : undefined;

/** @param {string | undefined} path */
const wants = (path) => !files || !path || files.includes(path);

/** @param {string} path */
const asPattern = (path) => path.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/**
 * Names the files on the runner's command line. An earlier runner in a chain may have none of them, and must still pass.
 * @param {string} passWithNoTests
 * @param {(path: string) => string} spell
 */
function addArguments(passWithNoTests, spell) {
  if (!files) return;
  if (!process.argv.some((word) => /^--pass-?with-?no-?tests/i.test(word))) process.argv.push(passWithNoTests);
  process.argv.push(...files.map(spell));
}

module.exports = { addArguments, asPattern, wants };
