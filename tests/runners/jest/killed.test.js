const { boom, killAttempt } = require('../support.cjs');

test('fails', () => boom());
test('is cut short', () => killAttempt());
