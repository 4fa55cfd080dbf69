#!/bin/bash
# Limits and clean-up on cgroup v2, as root.
# tests: kernel
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# Each time systemd turns the cpuset controller on or off, this kernel resets every affinity, so keep it on.
systemd-run --quiet --unit keep-cpuset --property AllowedCPUs=0 sleep infinity
trap 'systemctl stop keep-cpuset' EXIT
rust_tests root kernel
no_sandboxes
