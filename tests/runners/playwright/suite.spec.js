const { test } = require('@playwright/test');
const { boom, nest, trace } = require('../support.cjs');

test.describe('traced', () => {
  test.beforeEach(() => trace('before'));
  test.afterEach(() => trace('after'));
  test('passes', () => trace('body'));
});
test('fails', () => boom());
test.skip('is skipped', () => {});
test('nests a runner', () => nest(process.env));
test('is flaky', () => test.info().retry === 0 && boom());
test.fail('is meant to fail', () => boom());
test.describe('hooked', () => {
  test.beforeAll(() => boom());
  test('never runs', () => {});
});
