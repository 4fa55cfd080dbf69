#!/bin/bash
# Checks the action and the example workflows with actionlint.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git init --quiet "$copy"
mkdir -p "$copy/.github/workflows"
cp action.yml "$copy"
cp examples/hunt.yml "$copy/.github/workflows"

# actionlint checks an action's metadata and inputs only where a workflow uses it from the same repository.
sed 's|uses: OWNER/harness@.*|uses: ./|' examples/gate.yml >"$copy/.github/workflows/gate.yml"

# It reads no composite action's steps, so they are given to it as a workflow with the same inputs.
{
    printf 'on:\n  workflow_call:\n    inputs:\n'
    sed -n '/^inputs:/,/^outputs:/s/^  \([a-z-]*\):$/      \1: { type: string }/p' action.yml
    printf 'jobs:\n  action:\n    runs-on: ubuntu-latest\n'
    sed -n '/^  steps:/,$s/^/  /p' action.yml
} >"$copy/.github/workflows/steps.yml"
cd "$copy"
actionlint
