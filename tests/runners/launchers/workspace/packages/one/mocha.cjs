it('in mocha', () => {});
