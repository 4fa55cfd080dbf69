# shellcheck shell=bash
# For GitLab's shell executor, to be sourced from pre_build_script. See docs/runner.md.
# shellcheck source=hooks/call.sh
. "$(dirname "${BASH_SOURCE[0]}")/call.sh"

# The job's script runs in a subshell, which $$ does not name.
harness_owner=$BASHPID
harness_job_started --owner "$harness_owner"

# A script that sets its own EXIT trap calls this from it, with the script's status unless it comes first there.
harness_report() { # [STATUS]
    harness_job_completed --owner "$harness_owner" --status "${1:-$?}"
}
# post_build_script does not run after a failure.
trap harness_report EXIT
