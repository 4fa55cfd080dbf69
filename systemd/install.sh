#!/bin/bash
# Install and start the service, as root: install.sh [DIR]
# DIR holds harnessd and harnessctl; the default is target/release. An existing configuration is kept.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
binaries=${1:-$here/../target/release}

[[ $EUID == 0 ]] || { echo "install.sh: run this as root" >&2; exit 1; }
[[ -x $binaries/harnessd && -x $binaries/harnessctl ]] ||
    { echo "install.sh: $binaries lacks harnessd or harnessctl; run cargo build --release" >&2; exit 1; }

for binary in harnessd harnessctl; do
    [[ $binaries/$binary -ef /usr/local/bin/$binary ]] || install -D "$binaries/$binary" "/usr/local/bin/$binary"
done
install -Dm644 -t /etc/systemd/system "$here/harnessd.service" "$here/harnessd.socket"
install -Dm644 "$here/harness.sysusers.conf" /etc/sysusers.d/harness.conf
[[ -e /etc/harness/harnessd.toml ]] || install -Dm644 "$here/harnessd.toml" /etc/harness/harnessd.toml
systemd-sysusers harness.conf
systemctl enable --quiet --now harnessd.socket
systemctl try-restart harnessd.service
echo "harnessd is listening. Let a user in with: usermod -aG harness USER"
