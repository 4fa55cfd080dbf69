#!/bin/bash
# The Debian package installs, runs the main job through the service, and leaves nothing when it is purged.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# Earlier cases install by hand, and that would hide the package's files.
rm -f /etc/systemd/system/{,sockets.target.wants/}harnessd.{service,socket} /etc/harness/harnessd.toml
dpkg --install --path-include='/usr/share/*' /usr/local/bin/harness_*.deb
groupmod --users tester harness

claim "its files are in place"
for file in man/man1/harnessctl-run.1.gz bash-completion/completions/harnessctl harness/hooks/job-started.sh; do
    [[ -s /usr/share/$file ]] || fail "/usr/share/$file is missing"
done

claim "an ordinary user gets IO limits through its service"
exits 0 as tester /usr/bin/harnessctl run -- true
[[ $output != *without* ]] || fail "$output"
[[ $(systemctl show --value --property ExecStart harnessd.service) == *path=/usr/bin/harnessd* ]]

claim "nothing is left after a purge"
dpkg --purge harness
[[ ! -e /usr/bin/harnessctl && ! -e /etc/harness/harnessd.toml && ! -e /run/harness ]]
! pgrep -x harnessd || fail "the service still runs"

# For the cases that follow.
/mnt/host/systemd/install.sh /usr/local/bin
groupmod --users tester,other harness
