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
test('is flaky', { retry: 1 }, () => failOnce());
test('fakes the clock', () => void vi.useFakeTimers({ now: 0 }));
test('skips itself', (context) => context.skip());
describe.concurrent('together', () => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  test('waits', () => released);
  test('releases', () => release());
});
describe('hooked', () => {
  beforeAll(() => boom());
  test('never runs', () => {});
});
