#!/bin/bash
# The service under real systemd, with two users.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

start_service

claim "the units verify, and the first client starts the service"
exits 0 systemd-analyze verify /etc/systemd/system/harnessd.{service,socket}
[[ ! $output ]] || fail "$output"
exits 3 systemctl is-active harnessd.service
exits 0 as-user harnessctl doctor
says "the service at"
systemctl is-active harnessd.service

claim "a user outside the group is told how to get in"
exits 1 setpriv --reuid other --regid other --clear-groups harnessctl doctor
says "usermod -aG harness"

claim "an ordinary user gets IO limits, but none under the floor"
exits 0 as other harnessctl run -p idle --set io.write=4MiB/s --json io.json -- \
    dd if=/dev/zero of=data bs=256k count=8 conv=fsync
jq -e '.attempts[0] | .totals.disk_write_bytes >= 2097152 and .duration_ms > 350' io.json
exits 125 as other harnessctl run -p idle --set io.write=8KiB/s -- true
says "floor"

claim "two users get different cores, and neither sees or stops the other's run"
runs=()
for user in tester other; do
    # shellcheck disable=SC2016
    as $user harnessctl run -p idle --set cpu.cores=1 -- sh -c 'echo $$ >$0.pid; exec sleep 600' $user 2>$user.log &
    runs+=($!)
done
eventually test -s tester.pid -a -s other.pid
harnessctl status --json >all.json
jq -e '[.sandboxes[].cpus] | sort == [[0], [1]]' all.json
theirs=$(jq '.sandboxes[] | select(.owner.uid == 1001) | .id' all.json)
as tester harnessctl status --json | jq -e '[.sandboxes[].owner.uid] == [1000]'
exits 125 as tester harnessctl stop "$theirs"

claim "a user can place neither another's process, nor root's, nor a set-user-ID child"
as tester python3 - "$theirs" "$(<other.pid)" $$ <<'END'
import json, socket, subprocess, sys

theirs, others, roots = map(int, sys.argv[1:])
link = socket.socket(socket.AF_UNIX)
link.connect("/run/harness/harnessd.sock")
lines = link.makefile("rw")

def call(request, **fields):
    print(json.dumps({"request": request, **fields}), file=lines, flush=True)
    return json.loads(lines.readline())

def place(id, pid):
    return call("place", id=id, members=[{"pid": pid, "role": "command"}])["response"]

call("hello", version=1)
spec = dict(label="", allowed_cpus=[], stalls=False, io={}, disks=[], neighbour_workers=0, neighbour_jobs=0,
            neighbour_memory="0 B", copies=0)
own = call("create", spec=spec)["sandbox"]["id"]
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
setuid = subprocess.Popen(["su"], stdin=subprocess.PIPE, stderr=subprocess.PIPE)
setuid.stderr.read(1)
assert [place(own, pid) for pid in (others, roots, setuid.pid)] == ["refused"] * 3
assert place(theirs, child.pid) == "refused"
assert place(own, child.pid) == "done"
for request, fields in [("stall", {"length": "1s"}), ("sample", {}), ("lift", {}), ("processes", {})]:
    assert call(request, id=theirs, **fields)["response"] == "refused", request
call("destroy", id=theirs)
assert call("start-job", spec={"label": "", "owner": roots})["response"] == "refused"
setuid.kill()
END
kill -0 "$(<other.pid)"
exits 0 as other harnessctl stop "$theirs"
gone "$(<other.pid)"

claim "after a crash the service removes what it left, and the run exits 125"
systemctl kill --signal KILL harnessd.service
eventually gone "$(<tester.pid)"
eventually no_sandboxes
wait "${runs[0]}" || status=$?
[[ ${status:-0} == 125 ]]
grep "daemon has died" tester.log

claim "the caller stays in its slice, and its unit's device policy follows it"
in_unit() { systemd-run --quiet --wait --pipe --same-dir --uid other --slice confined --collect "$@"; }
chmod o+r /dev/kmsg
exits 1 in_unit -p DevicePolicy=closed harnessctl run -p idle -- sh -c 'cat /proc/self/cgroup; head -c1 /dev/kmsg'
says "/confined.slice/harness-"
says "Operation not permitted"

claim "a run stays inside a unit that root has limited, and says how to get its own limits there"
for limit in MemoryMax=200M TasksMax=77 CPUQuota=190% "IOWriteBandwidthMax=/dev/vdb 9M"; do
    exits 0 in_unit --unit "limited-${limit%=*}" -p "$limit" harnessctl run -p idle -- cat /proc/self/cgroup
    says "/limited-${limit%=*}.service/"
done
exits 125 in_unit -p MemoryMax=200M harnessctl run -p idle --set cpu.quota=1 -- true
says "Delegate=yes"
exits 0 in_unit --unit delegated -p MemoryMax=200M -p Delegate=yes \
    harnessctl run -p idle --set cpu.quota=1 --set io.write=4MiB/s -- cat /proc/self/cgroup
says "/delegated.service/harness-home/"

claim "limits that a user set on a unit of their own follow them"
cat >limits.sh <<'END'
cgroup=$(cut -d: -f3 /proc/$$/cgroup)
cd "/sys/fs/cgroup${cgroup%/harness-home/*}/harness-home" && cat memory.max pids.max cpu.max
END
exits 0 as-user systemd-run --user --quiet --scope -p MemoryMax=200M -p TasksMax=77 -p CPUQuota=190% \
    harnessctl run -p idle -- sh limits.sh
says $'209715200\n77\n190000 100000'

claim "stopping the caller's unit stops its run"
cat >caller.sh <<'END'
harnessctl run -p idle -- sh -c 'echo $$ >unit.pid; exec sleep 600'
true
END
systemd-run --quiet --unit caller --same-dir --uid other bash caller.sh
eventually test -s unit.pid
systemctl stop caller.service
eventually gone "$(<unit.pid)"

claim "a bad configuration reaches the client, with its line"
echo 'sandbox = 1' >/etc/harness/harnessd.toml
eventually no_sandboxes
systemctl stop harnessd.service
exits 125 as tester harnessctl status
says "line 1"
