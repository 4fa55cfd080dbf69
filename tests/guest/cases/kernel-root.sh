#!/bin/bash
# Limits and clean-up on cgroup v2, as root.
# tests: kernel
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

rust_tests root kernel
no_sandboxes
