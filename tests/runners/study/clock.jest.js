// Babel prints this file anew, so its lines move.

test('studied', async () => {
  const readings = [Date.now()]; // now
  readings.push(performance.now(), 0); // performance
  readings.push(process.hrtime.bigint()); // hrtime

  await new Promise((resolve) => setTimeout(resolve, 7)); // sleeps
  expect(readings).toHaveLength(4);
});

test('mocks the clock', () => {
  jest.useFakeTimers({ now: 5 });
  expect([Date.now(), new Date().getTime()]).toEqual([5, 5]);
  jest.useRealTimers();
  expect(new Date()).toStrictEqual(expect.any(Date));
});
