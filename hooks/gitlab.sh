# shellcheck shell=bash
# For GitLab's shell executor, to be sourced from pre_build_script. See docs/runner.md.
# shellcheck source=hooks/call.sh
. "$(dirname "${BASH_SOURCE[0]}")/call.sh"

# The job's script runs in a subshell, which $$ does not name.
harness_owner=$BASHPID
harness_job_started --owner "$harness_owner"
# post_build_script does not run after a failure.
trap 'harness_job_completed --owner "$harness_owner" --status $?' EXIT
