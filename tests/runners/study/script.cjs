// A program that marks no tests, and is killed while it waits.
const { execFileSync } = require('node:child_process');

Date.now(); // reads the clock
execFileSync('python', ['src/child.py']); // starts a child
setTimeout(() => {}, 60_000); // never ends
process.kill(process.pid, 'SIGKILL');
