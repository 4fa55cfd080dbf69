# shellcheck shell=bash
# Stands in for GitHub's Runner.Worker, given a bash of that name: worker.sh HOOKS STEP
#
# It calls the hooks and the one step in the runner's order and with its shell options, and keeps the log that the
# runner keeps. SIGUSR1 is the listener's message that the job is cancelled.
hooks=$1 step=$2 state='' interruptible=''
mkdir -p _diag
exec 9>>"_diag/Worker_$$-utc.log" 8<&0
export GITHUB_ACTIONS=true RUNNER_TRACKING_ID=github_$$

note() { printf '[%s INFO %s] %s\n' "$(date -u '+%F %TZ')" "$1" "$2" >&9; }

cancel() {
    note Worker "Cancellation/Shutdown message received."
    state=Canceled
    # A hook's condition is always(), so only a step is interrupted.
    [[ $interruptible ]] && kill -TERM "$running"
}
trap cancel USR1

run() { # ARGUMENT...
    local status
    note StepsRunner "Starting the step."
    bash --noprofile --norc -e -o pipefail "$@" <&8 9>&- &
    running=$!
    until wait "$running"; status=$?; ! kill -0 "$running" 2>/dev/null; do :; done
    if ((status)) && [[ ! $state ]]; then
        state=Failed
        note StepsRunner "Update job result with current step result 'Failed'."
    fi
    note StepsRunner "Current state: job state = '$state'"
}

run "$hooks/job-started.sh"
[[ $state ]] || interruptible=yes run -c "$step"
run "$hooks/job-completed.sh"
echo "result: ${state:-Succeeded}"
# The real one lives on to upload its logs, so its exit must not be what frees the slot.
while read -r _; do :; done
