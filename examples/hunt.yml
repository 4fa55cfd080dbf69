# A hunt spread over four GitHub runners. Copy it to .github/workflows/, on runners that have harnessctl.
name: hunt
on: workflow_dispatch

jobs:
  shard:
    runs-on: self-hosted
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: pnpm install --frozen-lockfile
      - run: harnessctl hunt --shard "$SHARD/4" --budget 20min --save "flake-shard$SHARD.toml" -- pnpm test
        env:
          SHARD: ${{ matrix.shard }}
          XDG_STATE_HOME: ${{ github.workspace }}/state
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: |
            state/harness/runs
            flake-*.toml

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: shards
      - run: harnessctl report --markdown "$GITHUB_STEP_SUMMARY" shards/*/state/harness/runs/*
