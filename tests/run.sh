#!/bin/bash
# Runs the project's tests, as any user. It first installs what it can into the checkout, and ends by listing what it
# could not run. Arguments go to `cargo test` in place of `--workspace`.
set -uo pipefail
cd "$(dirname "$(readlink -f "$0")")/.." || exit
command -v cargo >/dev/null || { echo "cargo is not on the PATH; install Rust from https://rustup.rs" >&2 && exit 2; }
log=$(mktemp) || exit
trap 'rm -f "$log"' EXIT

# The remedy for what a test said when it skipped itself.
remedy() {
    case ${1,,} in
    *mvn* | *maven*) echo "apt install maven, and see docs/jvm.md" ;;
    *gradle*) echo "apt install gradle, and see docs/jvm.md" ;;
    *java* | *junit*) echo "apt install default-jdk-headless junit4 junit5" ;;
    *postgres*) echo "apt install postgresql" ;;
    *'go version'* | *' go '*) echo "apt install golang-go" ;;
    *g++* | *gcc*) echo "apt install g++" ;;
    *'gnu parallel'*) echo "apt install parallel" ;;
    *xmllint*) echo "apt install libxml2-utils" ;;
    *chromium*) echo "apt install chromium" ;;
    *cgroup* | *quota* | *limit* | *cannot*)
        echo "target/debug/harnessctl doctor says what this machine lacks; tests/guest/run.sh runs them in a VM"
        ;;
    *node* | *venv* | *nextest* | *install.sh*) echo "see what tests/runners/install.sh needs" ;;
    *) echo "install what is named above" ;;
    esac
}

tests/runners/install.sh | tee "$log"
PATH=$PATH:$PWD/tests/runners/.venv/bin:$PWD/tests/runners/.tools/bin
cargo test --no-fail-fast "${@:---workspace}" 2>&1 | tee -a "$log"
status=${PIPESTATUS[0]}

total() { grep -a '^test result: ' "$log" | grep -oE "[0-9]+ $1" | awk '{ sum += $1 } END { print sum + 0 }'; }
# A test that lacks something prints SKIPPED and returns, which cargo takes for a pass.
reasons=$(grep -aoE 'SKIPPED[^ ]* .*|SKIPPED: .*' "$log" | sed -E 's/^SKIPPED( [^ ]+)?: //')
skipped=$(grep -c . <<<"$reasons")
ignored=$(total ignored)

echo
echo "$(($(total passed) - skipped)) passed, $(total failed) failed, $skipped could not run, $ignored left for a run of their own"
grep -a '^NOT INSTALLED' "$log"
if ((skipped > 0)); then
    sort <<<"$reasons" | uniq -c | while read -r count reason; do
        printf '%4d not run: %s\n     to run: %s\n' "$count" "$reason" "$(remedy "$reason")"
    done
fi
((ignored == 0)) || printf '%4d slow or timed: tests/run.sh %s -- --ignored, on an idle machine\n' "$ignored" "${*:---workspace}"
exit "$status"
