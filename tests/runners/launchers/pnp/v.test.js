test('in vitest', () => {});
