#!/bin/bash
# Jobs of two users under the service: one queue, a service that restarts and is killed, and the hooks.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

start_service
echo 'share_job_labels = true' >/etc/harness/harnessd.toml
ln -s /bin/bash Runner.Worker
declare -A pids

has() { grep -qs -- "$2" "$1.log"; } # NAME TEXT
lacks() { ! has "$@" || fail "$1 has \"$2\": $(cat "$1.log")"; }
# A step that runs until NAME.end exists.
step() { echo "echo started; until [ -e $1.end ]; do sleep 0.2; done"; } # NAME

job() { # USER NAME
    as "$1" harnessctl runner exec --slots 1 --label "$2" -- sh -c "$(step "$2")" >"$2.log" 2>&1 &
    pids[$2]=$!
    eventually has "$2" '^started\|waiting for a slot'
}

# In a system service, as GitHub's runner is.
worker() { # USER NAME STEP
    mkdir -m 777 "$2"
    systemd-run --quiet --collect --unit "worker-$2" --uid "$1" --working-directory "$PWD/$2" \
        -p KillMode=process -p "StandardOutput=file:$PWD/$2.log" -E HARNESS_SLOTS=1 -E HARNESS_RECORD=ci.jsonl \
        -E GITHUB_STEP_SUMMARY=summary.md -E GITHUB_REPOSITORY=o/r -E "GITHUB_JOB=$2" -E GITHUB_REF_NAME=main \
        -E GITHUB_RUN_ID=1 "$PWD/Runner.Worker" /mnt/host/crates/harnessctl/tests/runner/worker.sh /mnt/host/hooks "$3"
    eventually has "$2" '^started\|waiting for a slot'
}
cancel() { systemctl kill --kill-whom main --signal USR1 "worker-$1"; } # NAME

claim "two users share one queue"
job tester a
job other b
job tester c
has b "running: a"

claim "one user's count of slots does not bind another"
exits 0 timeout 60 harnessctl runner exec --slots 3 -- true

claim "a restart and a SIGKILL of the service neither kill a job nor admit another"
systemctl restart harnessd.service
as tester harnessctl runner exec --slots 1 --group probe -- true 2>/dev/null
systemctl kill --kill-whom main --signal KILL harnessd.service
job other d
has d "3 to end first"
lacks b '^started'
touch a.end
wait "${pids[a]}"

claim "the order is kept"
eventually has b '^started'
eventually has d "2 to end first"
lacks c '^started'
touch b.end c.end d.end
wait "${pids[b]}" "${pids[c]}" "${pids[d]}"

claim "the hooks queue jobs, and one that is cancelled in the queue leaves it"
worker tester first "setsid sleep 300 & RUNNER_TRACKING_ID= setsid sleep 301 & $(step first)"
worker other second "$(step second)"
worker other third "$(step third); exit 1"
cancel second
eventually has second "result: Canceled"
lacks second '^started'

claim "the recorder is in the job's cgroup"
recorder=$(pgrep -u tester -f 'runner __record')
cmp "/proc/$recorder/cgroup" "/proc/$(pgrep -u tester -fx 'sleep 300')/cgroup"

claim "a hooked job outlives the service; cancelled, it loses its slot and the leftover that it did not keep"
systemctl kill --kill-whom main --signal KILL harnessd.service
as tester harnessctl runner exec --slots 1 --group probe -- true 2>/dev/null
lacks third '^started'
cancel first
eventually has first "result: Canceled"
has first "left behind: .* sleep"
exits 1 pgrep -u tester -fx 'sleep 300'
kill "$(pgrep -u tester -fx 'sleep 301')"
gone "$recorder"
eventually has third '^started'
harnessctl profiles learn first/ci.jsonl | grep -q '^bound'

claim "a failed job is told which job saturated the machine"
as tester harnessctl runner exec --label hog --timeout 12s -- \
    sh -c "for _ in \$(seq $((4 * $(nproc)))); do while :; do :; done & done; wait" 2>/dev/null || (($? == 124))
touch third/third.end
eventually has third "result: Failed"
has third '^::warning title=harness::The machine was saturated (CPU.*%0A[0-9.]* of [0-9]* CPUs: hog' || fail "$(<third.log)"
grep -q '^    .* CPUs: hog$' third/summary.md
eventually no_sandboxes
