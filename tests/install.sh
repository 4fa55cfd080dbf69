#!/bin/bash
# Install harness in each supported way, outside the checkout, and run the main job from each: install.sh [WAY...]
#   static  the archive, the npm package and the wheel; needs npm, pnpm, uv and wheel on the PATH
#   git     cargo install, from the committed tree
#   crates  cargo install, from the packaged crates
# Each way compiles the workspace, unless STATIC names a folder that packaging/static.sh printed.
# The Debian package is tested in the guest instead.
set -euo pipefail
source=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$source/target/install} XDG_STATE_HOME=$work/state
[[ -z ${STATIC:-} ]] || STATIC=$(realpath "$STATIC")
cp -r "$source/examples/flaky" "$work"
cd "$work"

main_job() { # HARNESSCTL
    local status=0 parent
    "$1" run --until-fail --repeat 60 -- python3 flaky/test_flaky.py >log 2>&1 || status=$?
    { ((status == 1)) && grep -q 'has not been delivered' log; } || { cat log; exit 1; }
    # The process that the user starts must become harnessctl itself.
    # shellcheck disable=SC2016
    parent=$(sh -c 'export STARTED=$$; exec "$0" run --profile idle -- sh -c "readlink /proc/\$STARTED/exe"' "$1" 2>log)
    [[ $parent == */harnessctl ]] || { echo "$1 runs beneath '$parent'"; cat log; exit 1; }
    echo "ok    $1"
}

from_static() {
    local binaries=${STATIC:-} archive package wheel
    [[ $binaries ]] || binaries=$("$source/packaging/static.sh" dev)
    archive=$("$source/packaging/tarball.sh" dist "$binaries")
    package=$("$source/packaging/npm.sh" dist "$binaries")
    wheel=$("$source/packaging/wheel.sh" dist "$binaries")

    mkdir from-archive
    tar xzf "$archive" --strip-components=1 -C from-archive
    from-archive/bin/harnessd --version
    main_job from-archive/bin/harnessctl

    mkdir from-npm from-pnpm
    echo '{}' | tee from-{npm,pnpm}/package.json >/dev/null
    (cd from-npm && npm install --silent --offline --cache "$work/npm" --save-dev "$package")
    main_job from-npm/node_modules/.bin/harnessctl
    (cd from-pnpm && pnpm add --silent --offline --store-dir "$work/pnpm" --save-dev "$package")
    main_job from-pnpm/node_modules/.bin/harnessctl

    UV_TOOL_DIR=$work/uv UV_TOOL_BIN_DIR=$work/from-uv uv tool install --quiet --offline --no-cache "$wheel"
    main_job from-uv/harnessctl
    python3 -m venv from-pip
    from-pip/bin/pip install --quiet --no-index --disable-pip-version-check "$wheel"
    main_job from-pip/bin/harnessctl
}

from_git() {
    cargo install --quiet --debug --locked --root from-git --git "file://$source" harnessctl harnessd
    from-git/bin/harnessd --version
    main_job from-git/bin/harnessctl
}

from_crates() {
    local patches=() crate folder program
    git clone --quiet "$source" clone
    rm -f "$CARGO_TARGET_DIR"/package/*.crate
    cargo package --quiet --workspace --exclude harness-fuzz --locked --no-verify --manifest-path clone/Cargo.toml
    for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
        tar xzf "$crate"
        folder=$(basename "$crate" .crate)
        # Stands in for the registry that they would be published to.
        patches+=(--config "patch.crates-io.${folder%-*}.path='$work/$folder'")
    done
    for program in harnessctl harnessd; do
        cargo install --quiet --debug --root from-crates --path "$program"-[0-9]* "${patches[@]}"
    done
    from-crates/bin/harnessd --version
    main_job from-crates/bin/harnessctl
}

(($#)) || set -- static git crates
for way; do
    [[ $(type -t "from_$way") == function ]] || { echo "install.sh: '$way' is not static, git or crates" >&2; exit 2; }
    "from_$way"
done
