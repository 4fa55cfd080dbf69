#!/bin/bash
# IO limits find the real disk behind each kind of filesystem.
# shellcheck source=tests/guest/lib.sh
. /mnt/host/tests/guest/lib.sh

# The limit is on these disks and no other, and the kernel counted the writes there.
limited() { # DIRECTORY DISK...
    local disks
    disks=$(for disk in "${@:2}"; do cat "/sys/block/${disk##*/}/dev"; done | sort)
    # shellcheck disable=SC2016
    exits 0 env -C "$1" TMPDIR="$1" harnessctl run -p idle --set io.write=4MiB/s --json "$PWD/report.json" -- sh -c '
        dd if=/dev/zero of=data bs=256k count=8 conv=fsync status=none
        cut -d" " -f1 "/sys/fs/cgroup$(cut -d: -f3 /proc/$$/cgroup)/../../../../io.max" | sort >limited'
    [[ $(<"$1/limited") == "$disks" ]] || fail "limited $(<"$1/limited"), not $disks"
    jq -e '.attempts[0] | .totals.disk_write_bytes >= 2097152 and .duration_ms > 350' report.json
}

loop() { truncate -s 128M "$1.img" && losetup --find --show "$1.img"; }

load-filesystems
mkdir overlay upper work lower mapped btrfs

claim "a partition"
limited "$PWD" vdb

claim "overlayfs"
mount -t overlay -o "lowerdir=$PWD/lower,upperdir=$PWD/upper,workdir=$PWD/work" none overlay
limited "$PWD/overlay" vdb

claim "an encrypted device, whose writes reach the disk beneath it in no cgroup's name"
dmsetup create mapped --noudevsync --table "0 262144 crypt aes-xts-plain64 $(printf '%064x' 1) 0 $(loop mapped) 0"
mkfs.btrfs -q /dev/dm-0
mount /dev/dm-0 mapped
limited "$PWD/mapped" dm-0

claim "btrfs on two devices"
first=$(loop first) second=$(loop second)
mkfs.btrfs -q "$first" "$second"
mount -o "device=$second" "$first" btrfs
limited "$PWD/btrfs" "$first" "$second"

umount overlay mapped btrfs
