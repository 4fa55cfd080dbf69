packages:
  - packages/*
ignoredBuiltDependencies:
  - esbuild
