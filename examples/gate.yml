# Keeps flaky tests out of a repository. Copy it to .github/workflows/, with the owner of harness's repository as OWNER.
name: flaky tests
on: [pull_request, merge_group]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest # or self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: pnpm/action-setup@v4
      - run: pnpm install --frozen-lockfile
      - uses: OWNER/harness@v0.2.0
        with:
          command: pnpm test
          min-margin: 200ms
      - name: Replay the flakes that were fixed
        if: ${{ !cancelled() && hashFiles('.harness/flakes/*.toml') != '' }}
        run: harnessctl check --markdown "$GITHUB_STEP_SUMMARY"
