#!/bin/bash
# The guest's half of run.sh: inside.sh REPOSITORY STAGE VERBOSE CI SOAK_ATTEMPTS CASE...
set -u
repository=$1 stage=$2 verbose=$3
[[ $4 ]] && export CI=$4
export SOAK_ATTEMPTS=$5
shift 5

while sleep 10; do echo >/mnt/ctl/pulse; done >/dev/null 2>&1 &
trap 'kill $!' EXIT
echo >/mnt/ctl/pulse

# The kernel patches its own code whenever the first CPU quota comes or the last goes, and QEMU can freeze on that.
systemd-run --quiet --slice quota.slice -p CPUQuota=10% sleep infinity

install "$stage"/* /usr/local/bin
# Test binaries know the repository by its path on the host.
mkdir -p "$(dirname "$repository")" && ln -sT /mnt/host "$repository"
useradd -m -u 1001 -s /bin/bash other
# Starting a user's manager for each command would take most of the time.
loginctl enable-linger tester

failed=0
for case; do
    name=$(basename "$case" .sh) started=$SECONDS
    directory=$(mktemp -d /scratch/case.XXXXXX) && chmod 1777 "$directory"
    # In a scope, so that whatever a case leaves running can be ended.
    if (cd "$directory" && systemd-run --quiet --scope --unit "case-$name" timeout -k 5 600 bash "/mnt/host/$case") \
        >/run/case.log 2>&1; then
        echo "ok    $name ($((SECONDS - started)) s)"
        if [[ $verbose ]]; then cat /run/case.log; else grep SKIPPED /run/case.log; fi
    else
        echo "FAIL  $name ($((SECONDS - started)) s)"
        tail -n 80 /run/case.log
        journalctl --quiet --no-pager --lines 15 --unit harnessd.service
        failed=1
    fi
    systemctl kill --signal KILL "case-$name.scope" 2>/dev/null
    if [[ -e /run/harness/harnessd.sock ]]; then
        systemctl stop harnessd.socket harnessd.service
        install -m644 /mnt/host/systemd/harnessd.toml /etc/harness
    fi
done
exit $failed
