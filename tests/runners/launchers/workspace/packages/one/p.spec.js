require('@playwright/test').test('in Playwright', () => {});
