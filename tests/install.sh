#!/bin/bash
# Install the committed tree in each supported way, outside the checkout, and run the main job from each.
# It compiles the workspace twice. The Debian package is tested in the guest instead.
set -euo pipefail
source=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$source/target/install} XDG_STATE_HOME=$work/state
cp -r "$source/examples/flaky" "$work"
cd "$work"

main_job() { # ROOT
    local status=0
    "$1/bin/harnessctl" run --until-fail --repeat 60 -- python3 flaky/test_flaky.py 2>log || status=$?
    { ((status == 1)) && grep -q 'has not been delivered' log; } || { cat log; exit 1; }
    "$1/bin/harnessd" --version
    echo "ok    $1"
}

cargo install --quiet --debug --locked --root from-git --git "file://$source" harnessctl harnessd
main_job from-git

git clone --quiet "$source" clone
rm -f "$CARGO_TARGET_DIR"/package/*.crate
cargo package --quiet --workspace --exclude harness-fuzz --locked --no-verify --manifest-path clone/Cargo.toml
patches=()
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    tar xzf "$crate"
    folder=$(basename "$crate" .crate)
    # Stands in for the registry that they would be published to.
    patches+=(--config "patch.crates-io.${folder%-*}.path='$work/$folder'")
done
for program in harnessctl harnessd; do
    cargo install --quiet --debug --root from-crates --path "$program"-[0-9]* "${patches[@]}"
done
main_job from-crates
