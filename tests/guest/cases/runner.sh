#!/bin/bash
# Jobs, hooks and recordings on cgroup v2 as an ordinary user, with a private daemon.
# tests: runner
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# The guest has no Postgres.
rust_tests tester runner --skip postgres::
eventually no_sandboxes
