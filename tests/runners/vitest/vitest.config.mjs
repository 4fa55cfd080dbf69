const test = { globals: true, testTimeout: 0, hookTimeout: 0 };

export default {
  test: {
    ...test,
    cache: false,
    reporters: ['verbose'],
    fileParallelism: false,
    projects: process.env.PROJECTS?.split(',').map((name) => ({ test: { ...test, name, isolate: false } })),
  },
};
