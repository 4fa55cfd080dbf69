#!/bin/sh
# Installs the test runners that harness-results is tested against, and the linters of its hooks.
# Needs node, npm, python3 with venv, cargo and go.
set -eu
cd "$(dirname "$0")"

npm ci --ignore-scripts
python3 -m venv .venv
.venv/bin/pip install --quiet --requirement requirements.txt
cargo nextest --version || cargo install --locked cargo-nextest@0.9.143
go version
