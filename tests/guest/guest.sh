#!/bin/bash
# Run a script in a throwaway Debian guest: systemd as PID 1, pure cgroup v2.
#
#   guest.sh [--user] DIR SCRIPT [ARG...]
#   guest.sh --build
#
# DIR is shared read-write at /mnt/host (the script's working directory).
# SCRIPT is a path on the host, or relative to DIR; bash runs it, as root or,
# with --user, as "tester" (uid 1000) in a logind session with a user manager.
# A root script can do the same for one command with `as-user CMD...`.
# Output (stdout and stderr together) streams to stdout. The exit status is the
# script's; 124 if it timed out, 125 if the guest could not be built or run.
#
# DIR keeps its host owners and modes, so tester can write only where uid 1000 can.
# GUEST_APPEND=systemd.unified_cgroup_hierarchy=0 boots a hybrid v1 guest instead.
#
# Guest disks: /dev/vda is / (ext4, no partition table); /dev/vdb1 is /scratch
# (ext4 on a partition). Writes to both are discarded. 9p is not a block device,
# so do IO-limit tests under /scratch or /var/tmp, never /mnt/host.
# `load-filesystems` adds loop devices, overlayfs, device mapper with dm-crypt, and btrfs.
#
# Host needs: mmdebstrap cpio xz-utils e2fsprogs, and a recent `apt-get update`.
# The first build needs root. If QEMU is not installed it is unpacked in the cache.
#
# Settings: GUEST_CACHE, GUEST_KERNEL (a generic Debian kernel metapackage; the
# cloud kernels have no 9p), GUEST_PACKAGES (extra), GUEST_CPUS, GUEST_MEM (MiB),
# GUEST_TIMEOUT (seconds), GUEST_APPEND (kernel arguments), GUEST_VERBOSE=1.
# shellcheck disable=SC2317  # `cached` calls the build functions by name
set -Eeuo pipefail
PATH=$PATH:/usr/sbin:/sbin

cache=${GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/harness-guest}
kernel_pkg=${GUEST_KERNEL:-linux-image-amd64}
packages="systemd systemd-sysv udev dbus dbus-user-session libpam-systemd mount procps python3 jq btrfs-progs dmsetup ${GUEST_PACKAGES:-}"

say() { echo "guest.sh: $*" >&2; }
die() { say "$*"; exit 125; }
trap 'die "failed at line $LINENO"' ERR

# The machine's own Debian sources, without third-party repositories.
apt_sources() {
    # shellcheck disable=SC2016  # apt expands these, not the shell
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        'Origin: Debian' 'Identifier: Packages' 'Component: main' | sort -u
}

build_rootfs() { # OUT
    local out=$1 root=$1/root sources suite
    mapfile -t sources < <(apt_sources)
    ((${#sources[@]})) || { echo "no Debian package lists: run apt-get update"; return 1; }
    # shellcheck source=/dev/null
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    apt-config dump | grep -iE '^Acquire::https?::Proxy' >"$out/apt.conf" || true
    mmdebstrap --mode=root --variant=essential --skip=chroot/mount/sys \
        --include="$packages" --aptopt="$out/apt.conf" --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        "$suite" "$root" "${sources[@]}"
    rm -rf "$out/apt.conf" "$root/etc/apt"
    chroot "$root" useradd -m -u 1000 -s /bin/bash tester
    echo guest >"$root/etc/hostname"
    echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
    : >"$root/etc/resolv.conf"
    echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id"
    mkdir -p "$root"/{mnt/host,mnt/ctl,scratch}
    # Slow under emulation and of no use here.
    for unit in systemd-udev-trigger.service systemd-journal-flush.service ldconfig.service \
        systemd-journal-catalog-update.service systemd-sysusers.service systemd-pstore.service \
        systemd-binfmt.service systemd-random-seed.service systemd-update-utmp.service \
        modprobe@.service getty.target timers.target dev-hugepages.mount \
        sys-kernel-debug.mount sys-kernel-tracing.mount; do
        ln -sf /dev/null "$root/etc/systemd/system/$unit"
    done
    cat >"$root/etc/systemd/system/guest-run.service" <<'END'
[Unit]
Wants=dbus.service systemd-logind.service systemd-user-sessions.service
After=dbus.service systemd-logind.service systemd-user-sessions.service
[Service]
Type=oneshot
OOMPolicy=continue
ExecStart=/usr/local/sbin/guest-run
END
    cat >"$root/usr/local/sbin/guest-run" <<'END'
#!/bin/bash
read -r up _ </proc/uptime; echo "$up" >/mnt/ctl/booted
export HOME=/root LANG=C.UTF-8 SYSTEMD_PAGER=
# Through a pipe, so that the script may reopen /dev/stdout. Background jobs may
# keep the pipe open for ever, so the reader gets one second to drain it.
exec 3> >(cat >>/mnt/ctl/output); reader=$!
chmod 666 /proc/self/fd/3
cd /mnt/host && bash /mnt/ctl/command </dev/null >&3 2>&3 3>&-
status=$?
exec 3>&-
for _ in {1..10}; do kill -0 $reader 2>/dev/null || break; sleep 0.1; done
sync -f /mnt/host
echo $status >/mnt/ctl/status
echo o >/proc/sysrq-trigger
END
    # runuser -l goes through pam_systemd, so this is a real login session.
    cat >"$root/usr/local/bin/as-user" <<'END'
#!/bin/bash
exec runuser -l tester -c "cd $(printf %q "$PWD") && exec $(printf '%q ' "$@")"
END
    cat >"$root/usr/local/sbin/load-filesystems" <<'END'
#!/bin/bash
cd /opt && while read -r m; do [[ -d /sys/module/${m%.ko} ]] || ./busybox insmod "$m" || exit; done <modules
END
    chmod +x "$root/usr/local/sbin/"{guest-run,load-filesystems} "$root/usr/local/bin/as-user"
    mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$out/root.img" 2G
    rm -rf --one-file-system "$root"
    # Scratch disk: an MBR with one Linux partition, from sector 2048, 1 GiB long.
    truncate -s 1025M "$out/scratch.img"
    printf '\0\0\0\0\x83\0\0\0\0\x08\0\0\0\0\x20\0' |
        dd of="$out/scratch.img" bs=1 seek=446 conv=notrunc status=none
    printf '\x55\xaa' | dd of="$out/scratch.img" bs=1 seek=510 conv=notrunc status=none
    mke2fs -q -F -t ext4 -E offset=1048576,lazy_itable_init=0,nodiscard "$out/scratch.img" 1G
}

# Copy a module, after what it depends on, into the initramfs load list.
add_module() { # NAME
    local file dep
    file=$(find pkg -name "${1//[-_]/[-_]}.ko*" -print -quit)
    [[ $file && ! -e init/${1//-/_}.ko ]] || return 0 # built in, or already added
    xz -dcf "$file" >"init/${1//-/_}.ko"
    for dep in $(grep -aoPm1 '(?<![a-z_])depends=\K[\w,-]*' "init/${1//-/_}.ko" | tr , ' '); do
        add_module "$dep"
    done
    echo "${1//-/_}.ko" >>init/modules
}

build_kernel() { # OUT
    cd "$1"
    local image offset module
    image=$(apt-cache depends "$kernel_pkg" | awk '/Depends: linux-image/ && !n++ {print $2}')
    apt-get download "$image" busybox-static
    mkdir -p pkg init/{dev,root}
    for deb in *.deb; do dpkg-deb -x "$deb" pkg; done
    # Decompress on the host and boot the ELF (PVH): xz under emulation takes seconds.
    image=$(echo pkg/boot/vmlinuz-*)
    offset=$(od -An -tu4 -j584 -N4 "$image")
    offset=$((offset + ($(od -An -tu1 -j497 -N1 "$image") + 1) * 512))
    tail -c +$((offset + 1)) "$image" >payload
    xz -dc --single-stream payload >kernel || zstd -dc payload >kernel || true
    [[ $(head -c4 kernel | tail -c3) == ELF ]] || cp "$image" kernel
    for module in virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p autofs4; do
        add_module "$module"
    done
    mv init/modules init/boot-modules
    for module in loop overlay dm_mod dm_crypt ecb xts btrfs; do add_module "$module"; done
    cp "$(find pkg -type f -name busybox -path '*bin/*' -print -quit)" init/
    cat >init/init <<'END'
#!/busybox sh
set -e
/busybox mount -t devtmpfs dev /dev
while read -r m; do /busybox insmod "/$m"; done </boot-modules
/busybox mount -t ext4 /dev/vda /root
/busybox mount -t ext4 /dev/vdb1 /root/scratch
/busybox chmod 1777 /root/scratch
/busybox cp /busybox /modules $(/busybox cat /modules) /root/opt
opts=trans=virtio,version=9p2000.L,msize=512000
/busybox mount -t 9p -o $opts,cache=mmap host /root/mnt/host
/busybox mount -t 9p -o $opts ctl /root/mnt/ctl # uncached, so that output streams
/busybox mount --move /dev /root/dev
exec /busybox switch_root /root /sbin/init
END
    chmod +x init/init
    (cd init && find . | cpio --quiet -o -H newc) >initrd
    rm -rf pkg init payload ./*.deb
}

# Unpacked rather than installed: bookworm's qemu-system-x86 would remove a
# qemu-utils that came from backports.
build_qemu() { # OUT
    cd "$1"
    apt-get install -s --no-install-recommends qemu-system-x86 |
        awk '$1 == "Inst" {print $2}' | xargs apt-get download
    for deb in *.deb; do dpkg-deb -x "$deb" .; done
    rm ./*.deb
    cat >qemu <<'END'
#!/bin/sh
d=$(dirname "$0") lib=lib/x86_64-linux-gnu
export LD_LIBRARY_PATH="$d/usr/$lib:$d/$lib" QEMU_MODULE_DIR="$d/usr/$lib/qemu"
exec "$d/usr/bin/qemu-system-x86_64" -L "$d/usr/share/qemu" -L "$d/usr/share/seabios" "$@"
END
    chmod +x qemu
}

# Build into a directory named after the recipe, once, safely against parallel runs.
cached() { # FUNCTION KEY...; sets $built
    local start=$SECONDS
    built=$cache/${1#build_}-$({ declare -f "$1" add_module; echo "${@:2}"; } | sha256sum | cut -c1-12)
    [[ -d $built ]] && return
    mkdir -p "$cache"
    (
        flock 9
        [[ -d $built ]] && exit
        say "building $built (log: $built.log)"
        rm -rf --one-file-system "$built.tmp" && mkdir "$built.tmp"
        "$1" "$built.tmp" >"$built.log" 2>&1
        mv "$built.tmp" "$built"
        say "built in $((SECONDS - start)) s"
    ) 9>"$cache/lock"
}

for tool in mmdebstrap cpio xz mke2fs; do
    command -v $tool >/dev/null ||
        die "$tool is missing: apt-get install --no-install-recommends mmdebstrap cpio xz-utils e2fsprogs"
done
as=
[[ ${1:-} == --user ]] && { as="as-user"; shift; }
if [[ ${1:-} != --build ]]; then
    (($# >= 2)) || die "usage: guest.sh [--user] DIR SCRIPT [ARG...] | guest.sh --build"
    [[ -d $1 ]] || die "no such directory: $1"
    dir=$(readlink -f "$1") script=$2
    [[ -f $script ]] || script=$dir/$2
    [[ -f $script ]] || die "no such script: $2"
fi
cache=$(readlink -m "$cache")
cached build_rootfs "$packages"; rootfs=$built
cached build_kernel "$kernel_pkg"; kernel=$built
emulator=$(command -v qemu-system-x86_64 || true)
[[ $emulator ]] || { cached build_qemu; emulator=$built/qemu; }
[[ $1 == --build ]] && exit
shift 2

ctl=$(mktemp -d) qemu=
trap '[[ $qemu ]] && kill $qemu 2>/dev/null; rm -rf "$ctl"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
mkdir -m755 "$ctl/share"
install -m644 "$script" "$ctl/share/script"
printf '%q ' exec $as bash /mnt/ctl/script "$@" >"$ctl/share/command"
: >"$ctl/share/output"

timeout -k 5 "${GUEST_TIMEOUT:-600}" "$emulator" \
    -accel tcg -cpu qemu64 -smp "${GUEST_CPUS:-2}" -m "${GUEST_MEM:-1024}" \
    -nodefaults -nic none -display none -no-reboot -serial "file:$ctl/console" \
    -kernel "$kernel/kernel" -initrd "$kernel/initrd" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable cryptomgr.notests systemd.unit=guest-run.service ${GUEST_APPEND:-}" \
    -drive "file=${rootfs//,/,,}/root.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=${rootfs//,/,,}/scratch.img,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=${dir//,/,,},mount_tag=host,security_model=none,multidevs=remap" \
    -virtfs "local,path=$ctl/share,mount_tag=ctl,security_model=none" </dev/null &
qemu=$!
tail -c +1 -s 0.2 -f --pid=$qemu "$ctl/share/output" &
# A script that keeps rewriting /mnt/ctl/pulse asks to be ended, with status 75, a minute after the guest freezes.
while kill -0 $qemu 2>/dev/null; do
    [[ $(find "$ctl/share" -name pulse -mmin +1) ]] && touch "$ctl/frozen" && kill $qemu
    sleep 1
done &
rc=0
wait $qemu || rc=$?
qemu=
wait || true
[[ ${GUEST_VERBOSE:-} ]] && { cat "$ctl/console" >&2; say "script started at uptime $(cat "$ctl/share/booted" 2>/dev/null) s"; }
[[ -s $ctl/share/status ]] && exit "$(<"$ctl/share/status")"
tail -n 40 "$ctl/console" >&2 || true
[[ -e $ctl/frozen ]] && { say "the guest froze"; exit 75; }
((rc == 124)) && { say "timed out after ${GUEST_TIMEOUT:-600} s"; exit 124; }
die "the guest stopped without an exit status (qemu: $rc)"
