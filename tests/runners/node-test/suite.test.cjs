const { before, beforeEach, afterEach, describe, test } = require('node:test');
const { boom, nest, trace } = require('../support.cjs');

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
test('parent', (context) => context.test('child', () => {}));
test('is to do', { todo: true }, () => boom());
describe('hooked', () => {
  before(() => boom());
  test('never runs', () => {});
});
