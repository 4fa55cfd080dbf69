#!/bin/bash
# For ACTIONS_RUNNER_HOOK_JOB_COMPLETED: reports, kills leftovers and frees the slot. See docs/runner.md.
# shellcheck source=hooks/call.sh
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/call.sh" && harness_job_completed && exit
echo "::warning title=harness::This job ran without harness, whose hooks are incomplete; install the whole folder."
