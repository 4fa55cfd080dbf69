// Every Node process of the command loads this, so it only decides whether a runner's hook is wanted.
'use strict';

// Under a nested harness the variable names the inner one's folder.
if (process.env.HARNESS_HOOKS === __dirname) {
  const script = process.argv[1] ?? '';
  try {
    if (process.env.VITEST && (/\/tinypool\/|\/dist\/workers\//.test(script) || !require('node:worker_threads').isMainThread)) {
      require('./vitest.cjs');
    } else if (/\/_?mocha(\.c?js)?$|\/mocha\/lib\/(cli\/cli|nodejs\/worker)\.c?js$/.test(script)) {
      require('./mocha.cjs');
    }
  } catch {
    // A runner that we cannot hook runs as it would without us.
  }
}
