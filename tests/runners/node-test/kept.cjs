const { afterEach, test } = require('node:test');

require('../support.cjs').failWithServer(test, afterEach);
