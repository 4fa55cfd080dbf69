// Every Node process of the command loads this, so it only decides whether a runner's hook is wanted.
'use strict';

/** @param {string} script */
function hookFor(script) {
  const { VITEST, NODE_TEST_CONTEXT } = process.env;
  if (NODE_TEST_CONTEXT) return 'node-test';
  if (VITEST && (/\/tinypool\/|\/dist\/workers\//.test(script) || !require('node:worker_threads').isMainThread))
    return 'vitest';
  if (/\/vitest(\.mjs)?$/.test(script)) return 'vitest-main';
  if (/\/_?mocha(\.c?js)?$|\/mocha\/lib\/(cli\/cli|nodejs\/worker)\.c?js$/.test(script)) return 'mocha';
  if (/\/jest(\.js)?$|\/jest-worker\/.*processChild\.js$|\/react-scripts\/scripts\/test\.js$/.test(script))
    return 'jest';
  if (/\/playwright((\/test)?\/cli\.js|\/lib\/(worker\/workerProcessEntry|common\/process)\.js)?$/.test(script))
    return 'playwright';
  return undefined;
}

// Under a nested harness the variable names the inner one's folder. Some task runners pass on NODE_OPTIONS alone.
const { HARNESS_HOOKS = __dirname, NODE_OPTIONS = '' } = process.env;
if (HARNESS_HOOKS === __dirname && NODE_OPTIONS.includes('/hooks/preload.cjs')) {
  try {
    if (require('node:fs').existsSync(`${__dirname}/study.cjs`)) require(`${__dirname}/study.cjs`);
  } catch {
    // The attempt then names no source lines.
  }
  try {
    const hook = hookFor(process.argv[1] ?? '');
    if (hook) require(`./${hook}.cjs`);
  } catch {
    // A runner that we cannot hook runs as it would without us.
  }
}
