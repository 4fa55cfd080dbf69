#!/bin/sh
# Installs into this folder the runners and task runners that harness is tested against, and the linters of its hooks.
# It needs no root. It installs each part that it can, names the others, and fails if there are any.
# shellcheck disable=SC2317,SC2329 # `part` calls the functions
cd "$(dirname "$0")" || exit
PATH=$PATH:$PWD/.tools/bin
status=0

# part FOLDER NEEDS INPUTS COMMAND...: runs COMMAND, unless FOLDER was made from the same files INPUTS.
part() {
    folder=$1 needs=$2
    # shellcheck disable=SC2086 # a list of files
    sum=$(cat $3 | cksum)
    shift 3
    [ "$(cat "$folder/.installed" 2>/dev/null)" = "$sum" ] && return
    echo "installing tests/runners/$folder"
    if "$@" >&2; then
        echo "$sum" >"$folder/.installed"
    else
        echo "NOT INSTALLED: tests/runners/$folder, which needs $needs"
        status=1
    fi
}

venv() {
    python3 -m venv "$1/.venv" && "$1/.venv/bin/pip" install --quiet --requirement "$1/requirements.txt" && return
    # The tests take the folder for a sign that the packages are there.
    rm -rf "$1/.venv"
    return 1
}

npm_project() (cd "$1" && npm ci --ignore-scripts)

pnpm_project() (
    cd launchers/workspace && CI=true ../node_modules/.bin/pnpm install --silent --frozen-lockfile --ignore-scripts
)

# Yarn does not read npm's configuration.
yarn_project() (
    cd launchers/pnp && YARN_NPM_REGISTRY_SERVER=$(npm config get registry) \
        node ../node_modules/@yarnpkg/cli-dist/bin/yarn.js install --immutable >/dev/null
)

node='Node 20 or later with npm, and the npm registry'
python='Python 3.10 or later with venv (apt install python3-venv), and PyPI'
part node_modules "$node" package-lock.json npm_project .
part .venv "$python" requirements.txt venv .
part launchers/node_modules "$node" launchers/package-lock.json npm_project launchers
part launchers/workspace/node_modules "$node" launchers/workspace/pnpm-lock.yaml pnpm_project
part launchers/pnp/.yarn "$node" launchers/pnp/yarn.lock yarn_project
part launchers/.venv "$python" launchers/requirements.txt venv launchers
cargo nextest --version >/dev/null 2>&1 ||
    part .tools 'cargo, and crates.io' install.sh cargo install --quiet --locked --root .tools cargo-nextest@0.9.143
exit $status
