const { test } = require('@playwright/test');

// Playwright's file filter goes by the file that calls `test`.
require('../support.cjs').failWithServer((title, body) => test(title, body), test.afterEach);
