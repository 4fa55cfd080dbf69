#!/bin/bash
# The daemon's own tests, on cgroup v2.
# tests: service
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

rust_tests root service
rust_tests tester service
no_sandboxes
