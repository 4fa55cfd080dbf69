#!/bin/bash
# enforcement.py on cgroup v2, under emulation: tests/guest/guest.sh . bench/in-guest.sh [PART...]
set -euo pipefail
install target/release/harnessctl /usr/local/bin
cd /scratch
python3 /mnt/host/bench/enforcement.py --bin /usr/local/bin "$@"
