require('node:test')('in node', () => {});
