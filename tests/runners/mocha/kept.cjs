require('../support.cjs').failWithServer(it, afterEach);
