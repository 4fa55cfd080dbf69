#!/bin/bash
# Pack the static binaries and the service's files, and print the archive's path: tarball.sh OUT BINARIES
set -euo pipefail
# shellcheck source=packaging/lib.sh
. "$(dirname "$(readlink -f "$0")")/lib.sh"
(($# == 2)) || die "give the output folder, then the folder that packaging/static.sh prints"
name=harness-$version-$(architecture "$2")-linux

install -D -t "$work/$name/bin" "$2"/{harnessctl,harnessd}
cp -r "$source"/{README.md,docs,hooks,systemd} "${notices[@]}" "$work/$name"
mkdir -p "$1"
tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "$1/$name.tar.gz" -C "$work" "$name"
echo "$1/$name.tar.gz"
