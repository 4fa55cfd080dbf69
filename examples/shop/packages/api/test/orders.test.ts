import { afterAll, describe, expect, test } from 'vitest';
import { openDatabase } from '../src/database';
import { auditTrail, listOrders, placeOrder } from '../src/orders';

const { pool, close } = await openDatabase();
afterAll(close);

describe('orders', () => {
  test('writes an audit row', async () => {
    const order = await placeOrder(pool, 'tea');
    await new Promise((resolve) => setTimeout(resolve, 50));
    expect(await auditTrail(pool, order)).toEqual(['placed']);
  });

  test('lists an order', async () => {
    await placeOrder(pool, 'milk');
    expect(await listOrders(pool)).toContain('milk');
  });
});
