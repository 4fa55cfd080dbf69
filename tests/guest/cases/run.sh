#!/bin/bash
# The run loop on cgroup v2, as root and as an ordinary user.
# tests: run
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# These have nothing to do with cgroups, and run on the host. One of them stays, for a hunt by an ordinary user.
rust_tests root run --skip secrets:: --skip outputs::
rust_tests tester run --skip secrets::
no_sandboxes
