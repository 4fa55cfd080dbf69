#!/bin/bash
# A logout stops the manager of a user who does not linger. That must end no CI job and no detached run.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# By default logind waits 10 s before it stops the manager.
mkdir -p /run/systemd/logind.conf.d
printf '[Login]\nUserStopDelaySec=0\n' >/run/systemd/logind.conf.d/prompt.conf
systemctl restart systemd-logind

# run.sh NAME ARGUMENT...: has harnessctl run a command until NAME.end exists.
cat >run.sh <<'END'
harnessctl "${@:2}" -- sh -c 'cat /proc/self/cgroup >$0.cgroup; until [ -e $0.end ]; do sleep 0.2; done' "$1" >"$1.log" 2>&1
echo $? >"$1.status"
END
finishes() { # NAME
    touch "$1.end"
    eventually test -s "$1.status"
    [[ $(<"$1.status") == 0 ]] || fail "$1 ended with status $(<"$1.status"): $(<"$1.log")"
}
manager_stopped() { [[ $(systemctl is-active user@1001.service) == inactive ]]; }
in_unit() { systemd-run --quiet --collect --same-dir --uid other "$@"; }

claim "jobs of system services start while the user is logged in"
runuser -l other -c "cd $PWD; touch logged-in; until [ -e log-out ]; do sleep 0.2; done" &
eventually test -e logged-in
in_unit bash run.sh plain runner exec
in_unit -p Delegate=yes bash run.sh delegated runner exec --set cpu.quota=1
eventually test -s plain.cgroup -a -s delegated.cgroup

claim "a limit that only the user's manager could give is refused, with the fix"
exits 125 in_unit --wait --pipe harnessctl run -p idle --set cpu.quota=1 -- true
says "enable-linger other"

claim "the jobs outlive the logout"
touch log-out
eventually manager_stopped
finishes plain
finishes delegated

logged_out() { [[ $(loginctl show-user other --value -p State 2>&1) != @(active|online) ]]; }
# No shell stays behind, since any process left in the session would keep the manager running.
detach() { # NAME
    runuser -l other -c "cd $PWD; setsid harnessctl run -p idle --set cpu.quota=1 -- \
        sh -c 'touch $1.started; until [ -e $1.end ]; do sleep 0.2; done; touch $1.finished' >$1.log 2>&1 &
        timeout 60 sh -c 'until [ -e $1.started ]; do sleep 0.2; done'"
    eventually logged_out
}

claim "a detached run with limits outlives the logout, and keeps the manager no longer than it must"
detach private
exits 0 systemctl is-active user@1001.service
touch private.end
eventually manager_stopped
[[ -e private.finished ]] || fail "$(<private.log)"

claim "so does one under the service"
start_service
detach shared
eventually manager_stopped
touch shared.end
eventually test -e shared.finished
