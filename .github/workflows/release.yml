# Builds and tests the release's files. A tag gets a draft release; nothing goes to npm, PyPI or crates.io.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
          pipx install uv
          pipx install wheel
          npm install --global pnpm
      - name: Build
        run: |
          static=$(packaging/static.sh)
          echo "STATIC=$static" >>"$GITHUB_ENV"
      - name: Check the tag against the version
        if: github.ref_type == 'tag'
        run: test "$("$STATIC/harnessctl" --version)" = "harnessctl ${GITHUB_REF_NAME#v}"
      - name: Install each package and run the example
        run: tests/install.sh static
      - name: Pack
        run: |
          packaging/tarball.sh dist "$STATIC"
          packaging/wheel.sh dist "$STATIC"
          packaging/deb.sh "$STATIC" dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ runner.arch }}
          path: dist
          if-no-files-found: error

  gather:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Pack both architectures for npm
        run: |
          for archive in dist/*.tar.gz; do tar xzf "$archive" -C "$RUNNER_TEMP"; done
          packaging/npm.sh dist "$RUNNER_TEMP"/harness-*/bin
          cd dist
          sha256sum harness* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." dist/*
