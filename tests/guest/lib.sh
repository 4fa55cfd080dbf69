# shellcheck shell=bash
# What the cases share. A case starts in an empty directory on a disk that every user may write to.
# harnessctl and harnessd are on the PATH, the repository is at /mnt/host, and no service listens.
# The users are tester, who has a user manager, and other, who has none until logged in.
set -Eeuo pipefail
trap 'echo "failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

fail() { echo "$*" >&2; exit 1; }

# Says what the following lines show.
claim() { echo "-- $* (at $SECONDS s)"; }

# Runs a command as a user, outside any login session. `as-user` runs one in a session of tester's.
as() { # USER COMMAND...
    setpriv --reuid "$1" --regid "$1" --init-groups env HOME="/home/$1" "${@:2}"
}

# Waits for a state that nothing signals.
eventually() { # COMMAND...
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never happened: $*"
        sleep 0.1
    done
}

# Runs a command, and leaves all that it printed in $output.
exits() { # STATUS COMMAND...
    local status=0
    output=$("${@:2}" 2>&1) || status=$?
    ((status == $1)) || fail "status $status, not $1, from ${*:2}: $output"
}

says() { # TEXT
    [[ $output == *"$1"* ]] || fail "\"$1\" is not in: $output"
}

# Whether a process has exited, reaped or not.
gone() { # PID
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

no_sandboxes() {
    [[ ! $(find /sys/fs/cgroup -type d -name 'harness-[0-9]*' ! -name '*.scope' 2>/dev/null) ]]
}

# In the file "swap".
add_swap() {
    fallocate -l 300M swap
    chmod 600 swap
    mkswap --quiet swap
    swapon swap
}

# Installs the service as a user would, with both users in its group. It is stopped after the case.
start_service() {
    if getent group harness >/dev/null; then
        systemctl start harnessd.socket
    else
        /mnt/host/systemd/install.sh /usr/local/bin
        groupmod --users tester,other harness
    fi
}

# Runs a test target that the case names in a "# tests:" line, as root or in a session of tester's.
rust_tests() { # root|tester TARGET [ARGUMENT...]
    local command=(env HARNESSCTL=/usr/local/bin/harnessctl HARNESSD=/usr/local/bin/harnessd TMPDIR="$PWD"
        ${CI:+"CI=$CI"} "test-$2" "${@:3}")
    if [[ $1 == root ]]; then "${command[@]}"; else as-user "${command[@]}"; fi
}
