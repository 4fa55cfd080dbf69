#!/bin/sh
# attempt.sh DIR COMMAND...: run the command once and leave its output and status in DIR.
# The race counts these files, so no contender reports its own score.
log=$1/$$.log
shift
"$@" >"$log" 2>&1
status=$?
echo "$status" >"${log%.log}.status"
cat "$log"
exit "$status"
