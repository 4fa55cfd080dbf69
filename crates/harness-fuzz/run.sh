#!/bin/bash
# Fuzz the readers for so many seconds: run.sh HARNESSCTL SECONDS. It needs a C++ compiler.
# An input that panics is left in target/fuzz; mend the reader, and keep the input as a test of its crate.
set -euo pipefail
harnessctl=$(realpath "$1")
cd "$(dirname "$(readlink -f "$0")")/../.."
work=$PWD/target/fuzz host=$(rustc --print host-tuple)
mkdir -p "$work/corpus"

seed() { # LETTER FILE...
    for file in "${@:2}"; do { printf %s "$1"; cat "$file"; } >"$work/corpus/$1-${file##*/}"; done
}
XDG_STATE_HOME=$work/state "$harnessctl" run --repeat 2 --record "$work/recording" -- sh -c 'sleep 1; false' 2>/dev/null || true
records=("$work"/state/harness/runs/*/record.jsonl)
seed r "${records[-1]}"
seed l "$work/recording"
seed p profiles/*.toml
seed x crates/harness-results/tests/samples/junit.xml
seed c crates/harness-results/tests/samples/console.txt
echo 'j{"file":"f","name":"t","step":"retrying","at":2.5,"message":"boom"}' >"$work/corpus/j"
echo 'mB["file","name"]' >"$work/corpus/m"
echo 'q{"request":"stall","id":1,"length":"1s"}' >"$work/corpus/q"

coverage=(level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="-Cpasses=sancov-module -Coverflow-checks ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
    CARGO_PROFILE_DEV_OPT_LEVEL=1 cargo build --quiet -p harness-fuzz --features libfuzzer-sys --target "$host" --target-dir "$work"
cd "$work"
TMPDIR=/dev/shm "$host/debug/harness-fuzz" corpus -max_total_time="$2" -max_len=16384 -timeout=10 "${@:3}"
