#!/bin/bash
# The soak on cgroup v2, as an ordinary user. After `cargo build --release`:
#   tests/guest/guest.sh --user . tests/guest/soak.sh
set -euo pipefail
install target/release/harnessctl /var/tmp
exec python3 tests/soak.py /var/tmp/harnessctl --attempts 60 --longest-wait 2.5
