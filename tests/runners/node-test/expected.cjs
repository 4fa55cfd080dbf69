require('node:test')('is meant to fail', { expectFailure: true }, require('../support.cjs').boom);
