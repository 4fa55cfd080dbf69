// Runs in the launcher of Turborepo's binary. The caches are turned off through the environment; this takes away the
// options that would turn them on again, or that Turborepo refuses beside that setting.
'use strict';

const { versionOf } = require('./journal.cjs');

const dashes = process.argv.indexOf('--');
const forTasks = dashes < 0 ? [] : process.argv.splice(dashes);
const words = process.argv.splice(2);
const isSwitch = (/** @type {string} */ word) =>
  /^--(force|no-cache|remote-only|remote-cache-read-only)(=|$)/.test(word);
const isCacheOption = (/** @type {string} */ word, /** @type {number} */ at) =>
  isSwitch(word) ||
  /^--cache(=|$)/.test(word) ||
  words[at - 1] === '--cache' ||
  (/^(true|false)$/.test(word) && isSwitch(words[at - 1] ?? ''));
process.argv.push(...words.filter((word, at) => !isCacheOption(word, at)));
for (const name of ['TURBO_FORCE', 'TURBO_REMOTE_ONLY', 'TURBO_REMOTE_CACHE_READ_ONLY']) delete process.env[name];
process.env.TURBO_CACHE = 'local:,remote:';

// Before 2.3 there is no TURBO_CACHE. Any first word but a subcommand is a task to run.
const SUBCOMMAND = /^(bin|completion|daemon|gen|generate|info|link|login|logout|ls|prune|query|scan|telemetry|unlink)$/;
if (/^(1\.|2\.[0-2]\.)/.test(versionOf(process.argv[1])) && words.length > 0 && !SUBCOMMAND.test(words[0])) {
  process.env.TURBO_FORCE = 'true';
  process.argv.push('--no-cache');
}
process.argv.push(...forTasks);
