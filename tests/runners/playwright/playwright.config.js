module.exports = { retries: 1, workers: 1, timeout: 0, reporter: 'list', outputDir: process.env.OUTPUT, projects: [{ name: 'api' }] };
