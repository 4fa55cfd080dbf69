const { boom, failOnce, nest, trace } = require('../support.cjs');

describe('traced', () => {
  beforeEach(() => trace('before'));
  afterEach(() => trace('after'));
  test('passes', () => trace('body'));
});
test('fails', () => boom());
test.skip('is skipped', () => {});
test('nests a runner', () => nest(process.env));
test('twin', () => {});
test('twin', () => boom());
jest.retryTimes(1);
test('is flaky', () => void failOnce());
test('fakes the clock', () => void jest.useFakeTimers({ now: 0 }));
describe('hooked', () => {
  beforeAll(() => boom());
  test('never runs', () => {});
});
