#!/bin/bash
# A hybrid host under systemd: root uses v1, and a user needs the service.
# boot: hybrid
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

claim "root has every limit"
exits 0 harnessctl doctor

claim "swap does not hide a memory limit"
add_swap
exits 137 harnessctl run -p idle --set memory.max=32MiB --json oom.json -- sh -c 'head -c 200M /dev/zero | tail'
jq -e '.attempts[0].outcome == {"out-of-memory": 137}' oom.json

claim "a user is sent to the service, and with it has every limit"
exits 1 as tester harnessctl doctor
says "harnessd.service"
start_service
exits 0 as tester harnessctl doctor
no_sandboxes
