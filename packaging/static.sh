#!/bin/bash
# Build harnessctl and harnessd with no run-time dependency, and print their folder: static.sh [dev]
# They are for this machine's architecture. Needs cc and readelf.
set -euo pipefail
source=$(dirname "$(dirname "$(readlink -f "$0")")")
profile=${1:-release} host=$(rustc --print host-tuple) target=$(realpath -m "${CARGO_TARGET_DIR:-$source/target}")

mkdir -p "$target"
cc -Wall -Wextra -Werror -fPIC -c "$source/packaging/builtin-nss.c" -o "$target/builtin-nss.o"
# With --target the flags do not reach procedural macros, which cannot be static.
flags=(-Ctarget-feature=+crt-static "-Clink-arg=$target/builtin-nss.o"
    "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}/registry/src=")
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") cargo build --quiet --locked --profile "$profile" \
    --target "$host" --target-dir "$target" --manifest-path "$source/Cargo.toml" --bin harnessctl --bin harnessd

binaries=$target/$host/${profile/#dev/debug}
if readelf --program-headers --dynamic "$binaries"/{harnessctl,harnessd} | grep -E 'INTERP|NEEDED' >&2; then
    echo "static.sh: the binaries are not static; install glibc's static library (libc6-dev, glibc-static)" >&2
    exit 1
fi
echo "$binaries"
