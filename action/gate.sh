#!/bin/bash
# Hunts the changed tests, and writes the step's summary and status. action.yml sets the GATE_ variables.
set -euo pipefail
die() { echo "::error title=harness::$1" && exit 2; }

[[ ${GATE_COMMAND//[[:space:]]/} ]] || die "the input 'command' is empty; give the command that runs the tests"
base=${GATE_BASE:-${GATE_QUEUE_BASE:-origin/${GITHUB_BASE_REF:-$GATE_DEFAULT_BRANCH}}}

# By default actions/checkout fetches one commit, which has no merge base.
if ! git merge-base --end-of-options "$base" HEAD &>/dev/null; then
    fetch=(git fetch --quiet --no-tags)
    [[ $(git rev-parse --is-shallow-repository) == false ]] || fetch+=(--unshallow)
    if [[ $base == origin/* ]]; then wanted=+refs/heads/${base#origin/}:refs/remotes/$base; else wanted=$base; fi
    "${fetch[@]}" --end-of-options origin "$wanted" "$(git rev-parse HEAD)" ||
        die "cannot fetch the base; check the input 'base', or set 'fetch-depth: 0' on actions/checkout"
    git rev-parse --quiet --verify --end-of-options "$base" >/dev/null || base=$(git rev-parse FETCH_HEAD)
fi

# A runner that is started directly can be told more than one behind a shell.
plain='^[[:alnum:]_./-]+( [[:alnum:]_./:=@,+ -]*)?$'
if [[ $GATE_COMMAND =~ $plain ]]; then read -ra command <<<"$GATE_COMMAND"; else command=(bash -eo pipefail -c "$GATE_COMMAND"); fi

report=$(mktemp -d "$RUNNER_TEMP/harness.XXXXXX")/report.md
status=0
harnessctl hunt "--changed=$base" ${GATE_MIN_MARGIN:+"--min-margin=$GATE_MIN_MARGIN"} ${GATE_BUDGET:+"--budget=$GATE_BUDGET"} \
    --annotate --markdown "$report" -- "${command[@]}" || status=$?

# GitHub drops a summary of more than 1 MiB whole.
[[ ! -f $report ]] || head --bytes 1000000 "$report" >>"$GITHUB_STEP_SUMMARY"
echo "status=$status" >>"$GITHUB_OUTPUT"
((status != 3)) || echo "::error title=harness::The hunt was inconclusive; the step's summary says why"
exit "$status"
