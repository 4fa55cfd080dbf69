import { fileURLToPath } from 'node:url';
import { test as base, expect } from '@playwright/test';
import { openDatabase, routes } from '@shop/api';
import { build, preview } from 'vite';

const root = fileURLToPath(new URL('../web', import.meta.url));

const test = base.extend({
  // Builds the page, and serves it with the API on a free port.
  baseURL: async ({ browserName: _ }, use, { outputDir }) => {
    const config = { root, logLevel: 'error', build: { outDir: outputDir, minify: false } } as const;
    const [database] = await Promise.all([openDatabase(), build(config)]);
    const server = await preview({
      ...config,
      preview: { host: '127.0.0.1', port: 0 },
      plugins: [{ name: 'api', configurePreviewServer: (app) => void app.middlewares.use('/orders', routes(database.pool)) }],
    });
    await use(server.resolvedUrls!.local[0]);
    await server.close();
    await database.close();
  },
});

test('orders tea', async ({ page }) => {
  await page.goto('/');
  await page.getByRole('button', { name: 'Order tea' }).click();
  await expect(page.getByRole('listitem')).toHaveText(['tea']);
});
