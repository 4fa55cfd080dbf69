import { expect, test } from 'vitest';
import { Outbox } from './outbox.mjs';

test('delivers', async () => {
  const outbox = new Outbox();
  void outbox.send('hello');
  await new Promise((resolve) => setTimeout(resolve, 80));
  expect(outbox.delivered).toEqual(['hello']);
});
