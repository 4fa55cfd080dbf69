import type { Pool } from 'pg';

export async function placeOrder(pool: Pool, item: string): Promise<number> {
  const { rows } = await pool.query('insert into orders (item) values ($1) returning id', [item]);
  // The customer need not wait for the audit trail.
  pool.query("insert into audit values ($1, 'placed')", [rows[0].id]).catch(console.error);
  return rows[0].id;
}

export async function listOrders(pool: Pool): Promise<string[]> {
  const { rows } = await pool.query('select item from orders order by id');
  return rows.map((row) => row.item);
}

export async function auditTrail(pool: Pool, order: number): Promise<string[]> {
  const { rows } = await pool.query('select action from audit where order_id = $1', [order]);
  return rows.map((row) => row.action);
}
