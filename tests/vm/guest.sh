# A QEMU guest with Debian's kernel, systemd, this machine's files (read-only, beneath an overlay), and an ext4 and an
# XFS disk with project quotas. It is emulated, so it needs neither KVM nor root.
# shellcheck shell=bash
PATH=$PATH:/usr/sbin:/sbin
kernel=$PWD/build/kernel

need_guest() {
  [[ $(uname -m) == x86_64 ]] || { echo "The guest is x86-64 only." >&2; return 1; }
  need qemu-system-x86 busybox-static cpio kmod xz-utils e2fsprogs xfsprogs systemd dbus dbus-user-session \
    python3-jsonschema openssl iproute2 procps runsc
  [[ ! -f $kernel/ready ]] || return 0
  refresh_packages
  unpack "$kernel" "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')"
  [[ -d $kernel/lib ]] || ln -s usr/lib "$kernel/lib"
  depmod -b "$kernel" "$(ls "$kernel/lib/modules")"
  touch "$kernel/ready"
}

# prepare_guest WORK MODULE...: WORK/disk becomes /mnt/ext4, where the guest runs the script `main`.
prepare_guest() {
  local work=$1 module
  rm -rf "$work/initrd" "$work"/*.img
  mkdir -p "$work"/initrd/{bin,modules} "$work"/disk/{bin,tmp,state}
  cp /bin/busybox "$work/initrd/bin/"
  cp tests/vm/init "$work/initrd/init"
  modprobe -d "$kernel" -S "$(ls "$kernel/lib/modules")" -C /dev/null --show-depends -a \
    virtio_pci virtio_blk 9pnet_virtio 9p overlay crc32c_generic ext4 xfs quota_v2 veth nf_tables nft_tproxy nft_reject_inet "${@:2}" |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$module" "$work/initrd/modules/"
    basename "$module" >>"$work/initrd/modules/order"
  done
  (cd "$work/initrd" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd.cpio"
  chmod -R a+rX "$work/disk"
  mkfs.ext4 -q -I 256 -O quota,project -d "$work/disk" "$work/ext4.img" 8G >/dev/null
  truncate -s 512M "$work/xfs.img"
  mkfs.xfs -q "$work/xfs.img"
}

# boot_guest WORK QEMU_ARGUMENT...: prints what `main` prints. WORK/console.log has the rest.
boot_guest() {
  # With programs always at the same addresses, QEMU translates each only once.
  timeout "${GUEST_SECONDS:-2400}" qemu-system-x86_64 -accel tcg,tb-size=1024 -cpu Nehalem -smp 2 -m 3072 -display none -no-reboot -monitor none -vga none \
    -kernel "$kernel"/boot/vmlinuz-* -initrd "$1/initrd.cpio" \
    -append 'console=ttyS1 panic=-1 quiet norandmaps mitigations=off' -serial stdio -serial "file:$1/console.log" \
    -virtfs local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap \
    -drive "file=$1/ext4.img,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$1/xfs.img,format=raw,if=virtio,cache=unsafe" "${@:2}" </dev/null
}
