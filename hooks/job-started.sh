#!/bin/bash
# For ACTIONS_RUNNER_HOOK_JOB_STARTED: gives the job a cgroup and waits for a slot. See docs/runner.md.
# shellcheck source=hooks/call.sh
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/call.sh" && harness_job_started && exit
echo "::warning title=harness::This job runs without harness, whose hooks are incomplete; install the whole folder."
