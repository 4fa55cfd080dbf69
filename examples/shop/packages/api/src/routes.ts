import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Pool } from 'pg';
import { listOrders, placeOrder } from './orders';

/** Answers with all orders, after placing the one in the body of a POST. */
export function routes(pool: Pool) {
  return async (request: IncomingMessage, response: ServerResponse) => {
    if (request.method === 'POST') await placeOrder(pool, await text(request));
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify(await listOrders(pool)));
  };
}
