#!/bin/bash
# The run loop on cgroup v2, as root and as an ordinary user.
# tests: run
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

rust_tests root run
rust_tests tester run
no_sandboxes
