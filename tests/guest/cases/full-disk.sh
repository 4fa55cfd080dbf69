#!/bin/bash
# A disk that is full, or fills up, or cannot be written: a clear message, the command's own status, a clean machine.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

mkdir small
mount -t tmpfs -o size=1M none small
trap 'umount small' EXIT
fill="cat /dev/zero >$PWD/small/filler 2>/dev/null"

claim "when the record's disk fills, the run goes on and what was stored still opens"
exits 7 env XDG_STATE_HOME="$PWD/small" harnessctl run -p idle --repeat 3 --idle 0 -- \
    sh -c "echo >>count; [ \$(wc -l <count) = 1 ] && exit; $fill; seq 9999; exit 7"
says "No space left on device"
says "failed 2 of 3"
exits 0 env XDG_STATE_HOME="$PWD/small" harnessctl report

claim "with no room for a record at all, the run says so"
exits 0 env XDG_STATE_HOME="$PWD/small" harnessctl run -p idle -- true
says "will leave no record"

claim "with no room for temporary files, the command never starts"
exits 125 env TMPDIR="$PWD/small" harnessctl run -p idle -- touch ran
says "set TMPDIR"
[[ ! -e ran && ! $(find small -name 'harness-*') ]]

claim "a report that does not fit is an error"
exits 125 harnessctl run -p idle --json small/report.json -- true
says "No space left on device"

claim "a read-only state folder costs only the record"
mount -o remount,ro small
exits 0 env XDG_STATE_HOME="$PWD/small" harnessctl run -p idle -- true
says "Read-only file system"
no_sandboxes
