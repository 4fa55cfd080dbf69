#!/bin/bash
# Puts the action's own version of harnessctl on the job's PATH: the runner's, the release's, or one built now.
set -euo pipefail
die() { echo "::error title=harness::$1" && exit 2; }

[[ $(uname -s) == Linux ]] || die "harness runs only on Linux; give this job a Linux runner"
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
[[ $(harnessctl --version 2>/dev/null) == "harnessctl $version" ]] && exit

folder=$(mktemp -d "$RUNNER_TEMP/harness.XXXXXX")
cd "$folder"
archive=harness-$version-$(uname -m)-linux.tar.gz
release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version
if [[ $ACTION_REF == "v$version" ]] && curl -fsSL --retry 3 --remote-name-all "$release/$archive" "$release/SHA256SUMS"; then
    grep " $archive\$" SHA256SUMS | sha256sum --check --quiet || die "$archive does not match the release's SHA256SUMS"
    tar --extract --strip-components 1 --file "$archive"
else
    command -v cargo >/dev/null || die "found no release and no cargo; use the action at a release's tag, or install harnessctl $version on the runner"
    cargo install --quiet --locked --root . --target-dir target --path "$GITHUB_ACTION_PATH/crates/harnessctl"
fi
echo "$folder/bin" >>"$GITHUB_PATH"
