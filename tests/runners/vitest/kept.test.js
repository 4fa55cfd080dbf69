require('../support.cjs').failWithServer(test, afterEach);
