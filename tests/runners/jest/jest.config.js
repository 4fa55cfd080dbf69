module.exports = { testTimeout: 600000, transform: {}, verbose: true, cacheDirectory: process.env.OUTPUT };
