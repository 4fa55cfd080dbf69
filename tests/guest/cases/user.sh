#!/bin/bash
# What an ordinary user meets on systemd without the service, and that each fix works.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

claim "a limit that is not delegated stops the run, and one from a built-in profile is named in the verdict"
exits 125 as-user harnessctl run -p idle --set io.write=8MiB/s -- touch ran
says "does not delegate the io controller"
[[ ! -e ran ]]
exits 0 as-user harnessctl run -p ebs-gp3 -- true
says "without IO limits"

claim "limits survive daemon-reload"
# shellcheck disable=SC2016
exits 0 as-user harnessctl run -p idle --set cpu.quota=1.5 --set memory.max=64MiB -- bash -c '
    systemctl --user daemon-reload && cd "/sys/fs/cgroup$(cut -d: -f3 /proc/$$/cgroup)" &&
    cat ../memory.max ../../../cpu.max'
says $'67108864\n150000 100000'

claim "a run in a desktop's terminal, which is a scope or a service of the user's manager, gets its limits"
for unit in --scope "--wait --pipe --same-dir"; do
    # shellcheck disable=SC2086
    exits 0 as-user systemd-run --user --quiet $unit harnessctl run -p idle --set cpu.quota=1 -- true
done

claim "with no user bus doctor says so, and its fix works"
exits 1 as other harnessctl doctor
says "no user bus"
says "sudo loginctl enable-linger other"
loginctl enable-linger other
systemctl start user@1001.service
exits 1 as other harnessctl doctor
says "ok       CPU quota"

claim "the fix for IO limits works"
# shellcheck disable=SC2016
fix=$(sed -n 's/.*or run `\(.*\)`, which.*/\1/p' <<<"$output")
bash -c "${fix//sudo /}"
exits 0 as other harnessctl doctor
rm /etc/systemd/system/user@.service.d/delegate.conf
loginctl disable-linger other
systemctl stop user@1001.service

claim "a user whose folder in /tmp another has taken still has a queue"
rm -rf /tmp/harness-1001
as tester mkdir -m 700 /tmp/harness-1001
exits 0 as other harnessctl runner exec --slots 1 -- true
rm -r /tmp/harness-1001*

claim "a unit with Delegate=yes needs no bus"
exits 0 systemd-run --quiet --wait --pipe --same-dir --uid other -p Delegate=yes bash -c 'harnessctl doctor; exit $?'

claim "a read-only cgroup mount is named, with the container option"
exits 125 unshare --mount sh -c 'mount -o remount,bind,ro /sys/fs/cgroup; harnessctl run -p idle --set cpu.quota=1 true'
says "is mounted read-only"
says "docker run"
[[ $output != *sudo* ]]

claim "a container with writable cgroups and no systemd works, twice"
exits 0 systemd-run --quiet --scope -p Delegate=yes unshare --cgroup --mount sh -c '
    mount -t tmpfs none /run && umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup &&
    harnessctl run -p slow-disk --set cpu.quota=1 true && harnessctl run -p idle --set memory.max=64MiB true'
[[ $output != *without* ]]
no_sandboxes
