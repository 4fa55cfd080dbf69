it('is nested', () => {});
