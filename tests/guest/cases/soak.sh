#!/bin/bash
# Kills at random moments on cgroup v2, as an ordinary user. SOAK_ATTEMPTS sets the length.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

as-user python3 /mnt/host/tests/soak.py /usr/local/bin/harnessctl --attempts "${SOAK_ATTEMPTS:-15}" --longest-wait 2.5
