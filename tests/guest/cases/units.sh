#!/bin/bash
# A run that starts in a system service stays as confined as that unit, and leaves it able to restart.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# Starts a unit whose main process reads NAME.fifo, and whose child has harnessctl run a sleep.
start_unit() { # NAME SYSTEMD-RUN-ARGUMENT...
    mkfifo -m 666 "$1.fifo"
    systemd-run --quiet --collect --same-dir --unit "$1" "${@:2}" bash -c "
        harnessctl run -p idle -- sh -c 'echo \$\$\$\$ >$1.pid; exec sleep 600' & read -r _ <$1.fifo"
    eventually test -s "$1.pid"
}
in_unit() { systemd-run --quiet --wait --pipe --same-dir --uid other --collect "$@"; }
# As GitHub's unit is, but delegated.
runner=(--uid other -p Delegate=yes -p KillMode=process)
restarts() { # NAME
    local pid
    pid=$(<"$1.pid")
    rm "$1.pid"
    systemctl restart "$1"
    eventually test -s "$1.pid"
    kill -0 "$pid"
    kill "$pid" "$(<"$1.pid")"
    systemctl stop "$1"
}

claim "a delegated unit with KillMode=process restarts in the middle of a run, which goes on"
start_unit private "${runner[@]}"
restarts private
exits 125 in_unit "${runner[@]}" harnessctl run -p idle --set cpu.quota=1 -- true
says "KillMode=mixed"

claim "root's own run ends when the main process of its unit crashes"
start_unit crashed
systemctl kill --kill-whom main --signal KILL crashed
eventually gone "$(<crashed.pid)"

start_service
claim "under the service it restarts too, with and without a limit of root's"
start_unit limited "${runner[@]}" -p MemoryMax=300M
restarts limited
start_unit unlimited "${runner[@]}"
restarts unlimited

claim "a run ends when its unit exits, restarts or runs out of time"
start_unit expired --uid other -p RuntimeMaxSec=10
start_unit exited --uid other
echo >exited.fifo
eventually gone "$(<exited.pid)"
start_unit restarted --uid other
before=$(<restarted.pid)
systemctl restart restarted
eventually gone "$before"
systemctl stop restarted
eventually gone "$(<expired.pid)"

claim "a client whose confinement a scope cannot repeat is not moved, and is told why"
exits 125 in_unit -p RestrictNetworkInterfaces=lo harnessctl run -p idle --set cpu.quota=1 -- true
says "has RestrictNetworkInterfaces="
exits 0 systemd-run --quiet --scope --unit timed -p RuntimeMaxSec=600 harnessctl run -p idle -- cat /proc/self/cgroup
says "/timed.scope/"

claim "a client whose files in /proc cannot be read holds up no other user"
harnessd --socket "$PWD/socket" --state "$PWD/state" 2>/dev/null &
eventually test -S socket
mkfifo -m 666 stuck go
as other python3 -c '
import os, socket
print(os.getpid(), flush=True)
open("go").read()
link = socket.socket(socket.AF_UNIX)
link.connect("socket")
link.recv(1)' >client.pid &
eventually test -s client.pid
mount --bind stuck "/proc/$(<client.pid)/status"
echo >go
# Returns once the daemon has opened it. Its read then waits until this is closed.
exec 3>stuck
exits 0 as tester env HARNESS_SOCKET="$PWD/socket" timeout 30 harnessctl status 3>&-
umount --lazy "/proc/$(<client.pid)/status"
exec 3>&-
eventually no_sandboxes
