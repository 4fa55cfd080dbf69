#!/bin/bash
# The same as an ordinary user, with no set-up. systemd delegates no IO limits to one, which user.sh shows.
# tests: kernel
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

rust_tests tester kernel --skip io_is_what_reached_the_disk
no_sandboxes
