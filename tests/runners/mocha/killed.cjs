const { boom, killAttempt } = require('../support.cjs');

it('fails', () => boom());
it('is cut short', () => killAttempt());
