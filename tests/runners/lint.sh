#!/bin/sh
# Lints and type-checks the hooks of harness-results. Run install.sh first.
set -eu
cd "$(dirname "$0")"
hooks=$(realpath ../../crates/harness-results/hooks)
PATH=$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH

prettier --print-width 120 --single-quote --check "$hooks"/*.cjs
oxlint --deny-warnings --deny suspicious "$hooks"
tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2022 --module node16 --types node "$hooks"/*.cjs
ruff check --line-length 120 --target-version py38 --select E,F,W,B,I,UP,ANN,BLE,RUF "$hooks"
ruff format --line-length 120 --check "$hooks" pytest
mypy --strict "$hooks"
classes=$(mktemp -d)
trap 'rm -r "$classes"' EXIT
javac --release 8 -Xlint:all,-options -Werror -d "$classes" "$hooks"/jvm/*.java
