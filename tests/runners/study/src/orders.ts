import { appendFile } from 'node:fs/promises';
import { connect } from 'node:net';

// The types and comments are compiled away, so every line below moves.
interface Order {
  id: number;
  at: Date;
}

export function place(id: number): Order {
  return { id, at: new Date() }; // reads the clock
}

export async function audit(path: string): Promise<void> {
  await Promise.resolve();
  await appendFile(path, 'placed'); // writes the file
}

export function ask(port: number): Promise<void> {
  const socket = connect(port, '127.0.0.1');
  return new Promise((resolve) => {
    socket.on('connect', () => socket.write('ping')); // sends the request
    socket.on('data', () => resolve(void socket.end()));
  });
}

export function remind(): void {
  setTimeout(() => {}, 60_000); // sets a timer of its own
}
