import { execSync } from 'node:child_process';
import { defineConfig } from '@playwright/test';

const executablePath = process.env.CHROMIUM ?? execSync('command -v chromium', { encoding: 'utf8' }).trim();

export default defineConfig({ reporter: 'list', use: { launchOptions: { executablePath } } });
