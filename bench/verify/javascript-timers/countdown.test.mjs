import { expect, test } from 'vitest';

/** @param {number} steps @param {() => void} done */
function countDown(steps, done) {
  if (steps === 0) done();
  else setTimeout(() => countDown(steps - 1, done), 10);
}

test('ends', async () => {
  let ended = false;
  countDown(3, () => (ended = true));
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect(ended).toBe(true);
});
