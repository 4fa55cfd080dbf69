# shellcheck shell=bash disable=SC2034
# What the scripts that pack static binaries share.
umask 022
source=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$source/Cargo.toml")
summary=$(sed -n 's/^description = "\(.*\)"$/\1/p' "$source/crates/harnessctl/Cargo.toml")
notices=("$source/LICENSE" "$source/packaging/NOTICE")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

die() {
    echo "$(basename "$0"): $1" >&2
    exit 1
}

# Prints the architecture of the harnessctl in a folder, as `uname -m` names it.
architecture() { # BINARIES
    local headers
    headers=$(LC_ALL=C readelf --file-header --program-headers "$1/harnessctl" 2>/dev/null) ||
        die "$1 has no harnessctl; give the folder that packaging/static.sh prints"
    case $headers in
    *INTERP*) die "$1/harnessctl is not static; build it with packaging/static.sh" ;;
    *X86-64*) echo x86_64 ;;
    *AArch64*) echo aarch64 ;;
    *) die "$1/harnessctl is for neither x86_64 nor aarch64" ;;
    esac
}
