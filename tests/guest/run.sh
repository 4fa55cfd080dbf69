#!/bin/bash
# Run the scripts in cases/ in a guest with systemd and cgroup v2: run.sh [NAME...]
#
# With names, only the cases whose file names contain one of them.
# A case is a bash script that sources lib.sh, runs as root and passes by exiting 0.
# All share one boot, but for those with a line "# boot: hybrid", which share a cgroup v1 boot.
# A line "# tests: TARGET" builds that test target for the case's `rust_tests`.
# VERBOSE=1 shows the output of cases that pass.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

v2=() hybrid=()
for case in tests/guest/cases/*.sh; do
    for name in "${@:-}"; do
        [[ ${case##*/} == *"$name"* ]] || continue
        if grep -qx '# boot: hybrid' "$case"; then hybrid+=("$case"); else v2+=("$case"); fi
        break
    done
done
((${#v2[@]} + ${#hybrid[@]})) || { echo "run.sh: no case in tests/guest/cases matches: $*" >&2; exit 125; }

targets=()
while read -r target; do
    targets+=(--test "$target")
done < <(sed -n 's/^# tests: //p' "${v2[@]}" "${hybrid[@]}" | sort -u)

mkdir -p target
stage=$(mktemp -d target/guest.XXXXXX)
trap 'rm -rf "$stage"' EXIT
executables() { # CARGO-ARGUMENT...
    cargo build --quiet --workspace --message-format=json-render-diagnostics "$@" |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}
# Optimised, because every instruction is emulated.
executables --release --bins | xargs -d '\n' install -t "$stage"
packaging/deb.sh "$stage" "$stage" >/dev/null
if ((${#targets[@]})); then
    executables "${targets[@]}" | grep /deps/ | while read -r file; do
        name=${file##*/}
        install -s "$file" "$stage/test-${name%-*}"
    done
    # The guest has no compiler.
    for source in crates/harnessctl/tests/programs/*.rs; do
        rustc --edition 2024 -C strip=symbols "$source" -o "$stage/program-$(basename "$source" .rs)"
    done
fi

status=0
boot() { # KERNEL-ARGUMENTS CASE...
    (($# > 1)) || return 0
    local ended
    # The whole emulated machine can freeze, which says nothing of a case. That gets one more boot.
    for _ in 1 2; do
        ended=0
        GUEST_TIMEOUT=${GUEST_TIMEOUT:-1800} GUEST_APPEND=$1 tests/guest/guest.sh . tests/guest/inside.sh \
            "$PWD" "$stage" "${VERBOSE:-}" "${CI:-}" "${SOAK_ATTEMPTS:-}" "${@:2}" || ended=$?
        ((ended == 75)) || break
    done
    ((ended == 0)) || status=$ended
}
boot "" "${v2[@]}"
boot systemd.unified_cgroup_hierarchy=0 "${hybrid[@]}"
exit $status
