# shellcheck shell=bash
# What the hooks share. A hook has no timeout and its status is the job's, so whatever goes wrong with harnessctl
# becomes a warning, and the job goes on.

harness_warn() { # TEXT
    if [[ ${GITHUB_ACTIONS:-} == true ]]; then echo "::warning title=harness::$1"; else echo "harness: warning: $1"; fi
}

# Runs `harnessctl runner`, and gives up on it when it falls silent: a queued job speaks every 20 s.
harness_call() ( # CONSEQUENCE ARGUMENT...
    set +eu
    # The job may have put a build of its own on the PATH.
    program=${HARNESSCTL:-/usr/local/bin/harnessctl}
    [[ $HARNESSCTL || -x $program ]] || program=harnessctl
    # With a log, a private daemon would keep the output open.
    exec 3< <(unset HARNESS_LOG && exec "$program" runner "${@:2}" </dev/null 2>&1)
    child=$!
    # In slices, so as to notice when the runner has ended the hook, whose first process alone it signals.
    silent=0 said=
    while ((silent < ${HARNESS_HOOK_PATIENCE:-60})) && kill -0 $$ 2>/dev/null; do
        IFS= read -r -t 1 -u 3 part
        status=$?
        said+=$part
        if ((status > 128)); then
            silent=$((silent + 1))
            continue
        fi
        [[ $said ]] && printf '%s\n' "$said"
        silent=0 said=
        ((status == 0)) && continue
        wait "$child" || harness_warn "harnessctl failed with status $?, so $1. Its message is in this step's log."
        exit 0
    done
    kill -KILL "$child" 2>/dev/null
    kill -0 $$ 2>/dev/null && harness_warn "harnessctl did not answer, so $1. Try harnessctl doctor on the runner."
    exit 0
)

# shellcheck disable=SC2120 # only GitLab's hook has arguments
harness_job_started() { # [ARGUMENT...]
    harness_call "this job runs without waiting for a slot" job-started "$@" \
        ${HARNESS_SLOTS:+"--slots=$HARNESS_SLOTS" ${HARNESS_GROUP:+"--group=$HARNESS_GROUP"}} \
        ${HARNESS_KILL_LEFTOVERS:+"--kill-leftovers=$HARNESS_KILL_LEFTOVERS"} \
        ${HARNESS_RECORD:+"--record=$HARNESS_RECORD"}
}

# shellcheck disable=SC2120
harness_job_completed() { # [ARGUMENT...]
    harness_call "what this job left behind is killed only when its worker ends" job-completed "$@"
}
