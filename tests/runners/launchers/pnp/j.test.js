test('in jest', () => {});
