#!/bin/sh
# Usage: throwaway.sh [-r FOLDER]... [-w FOLDER]... COMMAND [ARGUMENT]...
#
# Runs a command as root in a copy of this system that ends with it: an overlay
# in memory, with its own processes, host name and loopback-only network. It
# cannot load modules, set the clock or write kernel settings other than net.*.
# -r shows a folder of the host read-only, and -w lets it be written.
# /.changes holds all that differs from the host.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ $$ -ne 1 ] || [ -z "${THROWAWAY_STAGE:-}" ]; then
	[ "$(id -u)" -eq 0 ] || { echo "$0: a throwaway root needs root" >&2; exit 1; }
	THROWAWAY_STAGE=inside exec unshare --mount --pid --net --uts --ipc --kill-child sh "$0" "$@"
fi
unset THROWAWAY_STAGE

mount -t tmpfs -o mode=755 throwaway /mnt
mkdir /mnt/upper /mnt/work /mnt/root
root=/mnt/root
mount -t overlay -o lowerdir=/,upperdir=/mnt/upper,workdir=/mnt/work throwaway $root

show() { # show ro|rw FROM TO
	mkdir -p "$root$3"
	mount --bind "$2" "$root$3"
	mount -o "remount,bind,$1" "$root$3"
}
for folder in tmp run dev; do mount -t tmpfs -o mode=755 throwaway $root/$folder; done
mkdir -m 1777 $root/run/lock $root/dev/shm
chmod 1777 $root/tmp
for device in null zero full random urandom tty; do
	touch $root/dev/$device
	mount --bind /dev/$device $root/dev/$device
done
mkdir $root/dev/pts
mount -t devpts -o newinstance,ptmxmode=666 throwaway $root/dev/pts
ln -s pts/ptmx $root/dev/ptmx
ln -s /proc/self/fd $root/dev/fd
ln -s fd/0 $root/dev/stdin
ln -s fd/1 $root/dev/stdout
ln -s fd/2 $root/dev/stderr
mount -t proc throwaway $root/proc
show ro $root/proc/sys /proc/sys
show rw $root/proc/sys/net /proc/sys/net
mount -t sysfs -o ro throwaway $root/sys
show ro /mnt/upper /.changes
ip link set lo up
hostname throwaway
# A container's own are mounts, which an overlay does not show.
rm -f $root/etc/hosts $root/etc/hostname $root/etc/resolv.conf
printf '127.0.0.1\tlocalhost\n127.0.1.1\tthrowaway\n' >$root/etc/hosts
echo throwaway >$root/etc/hostname
echo 'options attempts:0' >$root/etc/resolv.conf

while getopts r:w: option; do
	case $option in
	r) show ro "$OPTARG" "$OPTARG" ;;
	w) show rw "$OPTARG" "$OPTARG" ;;
	*) exit 2 ;;
	esac
done
shift $((OPTIND - 1))

# This shell stays, as the init that reaps what daemons leave.
setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod chroot $root "$@"
exit $?
