import { randomUUID } from 'node:crypto';
import pg from 'pg';

/** Makes the tables in a schema of their own, so that tests never see each other's rows. */
export async function openDatabase() {
  const connectionString = process.env.DATABASE_URL;
  if (!connectionString) throw new Error('DATABASE_URL is not set; start a shell with ./with-postgres bash');
  const schema = `shop_${randomUUID().replaceAll('-', '')}`;
  const pool = new pg.Pool({ connectionString, options: `-c search_path=${schema}` });
  await pool.query(`
    create schema ${schema};
    create table orders (id serial primary key, item text not null);
    create table audit (order_id integer not null, action text not null);
  `);
  async function close() {
    await pool.query(`drop schema ${schema} cascade`);
    await pool.end();
  }
  return { pool, close };
}
