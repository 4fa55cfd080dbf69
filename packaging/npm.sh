#!/bin/bash
# Pack static harnessctls, one for each architecture, as one npm package, and print its path: npm.sh OUT BINARIES...
set -euo pipefail
# shellcheck source=packaging/lib.sh
. "$(dirname "$(readlink -f "$0")")/lib.sh"
(($# >= 2)) || die "give the output folder, then each folder that packaging/static.sh prints"
mkdir -p "$1"
out=$(realpath "$1")

for binaries in "${@:2}"; do
    machine=$(architecture "$binaries")
    install -D -t "$work/Linux-$machine" "$binaries/harnessctl"
done
cp "$source"/packaging/npm/* "$source/README.md" "${notices[@]}" "$work"
cd "$work"
npm pkg set "version=$version" "description=$summary"
echo "$out/$(npm pack --silent --pack-destination "$out")"
