#!/bin/bash
# Pack the static harnessctl as a wheel, and print its path: wheel.sh OUT BINARIES
# The binary is the wheel's script, so no Python runs. Needs `wheel` from PyPI on the PATH.
set -euo pipefail
# shellcheck source=packaging/lib.sh
. "$(dirname "$(readlink -f "$0")")/lib.sh"
(($# == 2)) || die "give the output folder, then the folder that packaging/static.sh prints"
machine=$(architecture "$2")
name=harnessctl-$version
info=$work/root/$name.dist-info

install -D -t "$work/root/$name.data/scripts" "$2/harnessctl"
install -Dm644 -t "$info/licenses" "${notices[@]}"
cat - "$source/README.md" >"$info/METADATA" <<END
Metadata-Version: 2.4
Name: harnessctl
Version: $version
Summary: $summary
License-Expression: MIT AND LGPL-2.1-or-later
License-File: LICENSE
License-File: NOTICE
Classifier: Operating System :: POSIX :: Linux
Description-Content-Type: text/markdown

END
# A static binary runs whichever C library the host has.
cat >"$info/WHEEL" <<END
Wheel-Version: 1.0
Generator: packaging/wheel.sh
Root-Is-Purelib: false
Tag: py3-none-manylinux_2_17_$machine
Tag: py3-none-musllinux_1_1_$machine
END
wheel pack --dest-dir "$work" "$work/root" >/dev/null
packed=("$work"/*.whl)
install -Dm644 -t "$1" "${packed[0]}"
echo "$1/$(basename "${packed[0]}")"
