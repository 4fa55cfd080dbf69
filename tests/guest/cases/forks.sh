#!/bin/bash
# A command that forks without end and ignores SIGTERM.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# Each process forks for as long as it can, and never gives up.
cp /usr/bin/perl bomb
bomb=(./bomb -e "\$SIG{TERM} = 'IGNORE'; fork while 1")
clean() { ! pgrep -x bomb >/dev/null && no_sandboxes; }

claim "it stays under the profile's process limit"
exits 124 as tester harnessctl run -p idle --set pids.max=40 --timeout 2s -- "${bomb[@]}"
says "the process limit refused a fork"
clean

for cgroups in on off; do
    claim "it leaves harness no room under a limit that they share, with cgroups $cgroups"
    exits 124 as-user env HARNESS_CGROUPS=$cgroups systemd-run --user --quiet --scope -p TasksMax=60 \
        harnessctl run --timeout 3s --on-failure true -- "${bomb[@]}"
    says "hung (timed out)"
    [[ $output != *panicked* ]] || fail "$output"
    clean
done
