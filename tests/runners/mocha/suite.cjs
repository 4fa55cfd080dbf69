const { boom, failOnce, nest, trace } = require('../support.cjs');

describe('traced', () => {
  beforeEach(() => trace('before'));
  afterEach(() => trace('after'));
  it('passes', () => trace('body'));
});
it('fails', () => boom());
it.skip('is skipped', () => {});
it('nests a runner', () => nest(process.env));
it('twin', () => {});
it('twin', () => boom());
it('is flaky', function () {
  this.retries(1);
  failOnce();
});
describe('hooked', () => {
  before(() => boom());
  it('never runs', () => {});
});
describe('mocked', () => {
  const fs = require('node:fs');
  const real = { openSync: fs.openSync, writeSync: fs.writeSync };
  before(() => Object.assign(fs, { openSync: boom, writeSync: boom }));
  after(() => Object.assign(fs, real));
  it('has "quotes",\na newline and half a \ud83d', () => {});
});
