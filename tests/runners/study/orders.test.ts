import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { expect, test, vi } from 'vitest';
import { ask, audit, place, remind } from './src/orders';

type Milliseconds = number;

const sleep = (ms: Milliseconds) => new Promise((resolve) => setTimeout(resolve, ms)); // sleeps

test('studied', async () => {
  for (let id = 0; id < 5; id++) place(id);
  remind();
  await audit(`${process.env.OUTPUT}/audit`); // audits
  const server = createServer((socket) => socket.on('data', () => socket.write('pong'))).listen(0, '127.0.0.1');
  await once(server, 'listening');
  await ask((server.address() as AddressInfo).port);
  server.close();
  await sleep(7);
  let tries = 0;
  await vi.waitFor(() => expect(++tries).toBe(2), { interval: 1, timeout: 60_000 }); // polls
});

test('mocks the clock', () => {
  expect(new Date().constructor).toBe(Date);
  expect(new (class Day extends Date {})()).toBeInstanceOf(Date);
  expect(Date.toString()).toContain('function Date');
  const spy = vi.spyOn(Date, 'now').mockReturnValue(1);
  expect(Date.now()).toBe(1);
  spy.mockRestore();
  vi.useFakeTimers({ now: 5 });
  expect(place(0).at.getTime()).toBe(5);
  vi.useRealTimers();
  expect(place(0).at.getTime()).toBeGreaterThan(5);
});

test.fails('times out', { timeout: 1 }, async () => {
  await 'no promise';
  await new Promise(() => {}); // is never answered
});
