#!/bin/bash
# Memory limits under real pressure.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

hog='head -c 200M /dev/zero | tail'

claim "swap does not hide a memory limit, and an OOM kill is reported as one"
add_swap
for user in env as-user; do
    exits 137 $user harnessctl run -p idle --set memory.max=32MiB --json "$user.json" -- sh -c "$hog"
    jq -e '.attempts[0] | .outcome == {"out-of-memory": 137} and .totals.oom_kills > 0
        and .totals.memory_peak_bytes <= 34000000' "$user.json"
done
swapoff swap
rm swap

claim "an OOM kill stops neither the service nor the unit that ran the command"
start_service
exits 0 systemd-run --quiet --wait --pipe --same-dir --uid tester -p OOMPolicy=stop bash -c "
    harnessctl run -p idle --set memory.max=32MiB -- sh -c '$hog'; echo status \$\$?; harnessctl status"
says "status 137"
[[ $(systemctl show --value -p NRestarts harnessd.service) == 0 ]]
no_sandboxes
