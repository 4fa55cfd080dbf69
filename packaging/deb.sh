#!/bin/bash
# Build a Debian package and print its path: deb.sh [BINARIES [OUT]]
# BINARIES holds harnessd and harnessctl; by default they are built now. Needs dpkg-dev.
set -euo pipefail
umask 022
source=$(dirname "$(dirname "$(readlink -f "$0")")")
[[ ${1:-} ]] || cargo build --quiet --release --locked --manifest-path "$source/Cargo.toml"
binaries=${1:-$source/target/release} out=${2:-$source/target}
version=$("$binaries/harnessctl" --version | cut -d' ' -f2) architecture=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/harness share=$work/debian/harness/usr/share

install -Ds -t "$root/usr/bin" "$binaries"/{harnessctl,harnessd}
install -Dm644 -t "$root/lib/systemd/system" "$source"/systemd/harnessd.{service,socket}
sed -i 's|/usr/local/bin/|/usr/bin/|' "$root/lib/systemd/system/harnessd.service"
install -Dm644 "$source/systemd/harness.sysusers.conf" "$root/usr/lib/sysusers.d/harness.conf"
install -Dm644 -t "$root/etc/harness" "$source/systemd/harnessd.toml"
install -D -t "$share/harness/hooks" "$source"/hooks/*
install -Dm644 -t "$share/doc/harness" "$source/README.md"
install -Dm644 -t "$share/doc/harness/docs" "$source"/docs/*
install -Dm644 "$source/LICENSE" "$share/doc/harness/copyright"
[[ $(ldd "$binaries/harnessctl" 2>&1) == *libc.so* ]] || cat "$source/packaging/NOTICE" >>"$share/doc/harness/copyright"
"$binaries/harnessctl" manual "$share/man/man1"
gzip -9n "$share"/man/man1/*
completion() { "$binaries/harnessctl" completions "$1" | install -Dm644 /dev/stdin "$share/$2"; }
completion bash bash-completion/completions/harnessctl
completion zsh zsh/vendor-completions/_harnessctl
completion fish fish/vendor_completions.d/harnessctl.fish

install -D -t "$root/DEBIAN" "$source"/packaging/debian/*
echo /etc/harness/harnessd.toml >"$root/DEBIAN/conffiles"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$root"/usr/bin/*)
# Static binaries depend on nothing, and a field may not be empty.
sed '/^Depends: $/d' >"$root/DEBIAN/control" <<END
Package: harness
Version: $version
Architecture: $architecture
Maintainer: The harness maintainers
Section: devel
Priority: optional
Depends: ${libraries#*=}
Recommends: systemd, dbus-user-session
Installed-Size: $(du -sk "$root" | cut -f1)
Description: reproduce tests that fail only on a saturated CI machine
 harnessctl runs a test command under CPU throttling, IO limits and noisy
 neighbours, searches for the smallest delay that breaks a test, and proves
 the fix. harnessd is the optional service for shared machines and CI runners.
END
package=$out/harness_${version}_$architecture.deb
mkdir -p "$out"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$package" >&2
echo "$package"
