import { EventEmitter } from 'node:events';
import { readFile } from 'node:fs/promises';

export class Outbox extends EventEmitter {
  /** @type {string[]} */
  delivered = [];

  /** @param {string} message */
  async send(message) {
    await readFile(new URL('./signature.txt', import.meta.url));
    this.delivered.push(message);
    this.emit('idle');
  }
}
