#!/bin/sh
# Usage: VERSION=... trial.sh quick|clean FOLDER
#
# Tries the packages in FOLDER in a root that ends with the run. Needs root.
#
# quick takes a copy of this system, and tries all three formats. clean makes a
# minimal Debian from MIRROR, where apt must find all that the .deb needs.
set -eu
PATH=$PATH:/usr/sbin:/sbin
here=$(cd "$(dirname "$0")" && pwd)
dist=$(cd "$2" && pwd)
[ "$(id -u)" -eq 0 ] || { echo "$0: a throwaway root needs root" >&2; exit 1; }
inside="timeout 900 env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive VERSION=$VERSION"

case $1 in
quick)
	exec "$here/../../conformance/trees/throwaway.sh" -r "$here" -r "$dist" $inside sh "$here/trial-inside.sh" "$dist" deb formats
	;;
clean)
	if [ $$ -ne 1 ]; then exec unshare --mount --pid --uts --ipc --mount-proc --kill-child sh "$0" "$@"; fi
	root=/mnt
	mount -t tmpfs -o mode=755 clean $root
	debootstrap --variant=minbase "${SUITE:-$(. /etc/os-release && echo "$VERSION_CODENAME")}" $root ${MIRROR:-} >$root/.log 2>&1 ||
		{ cat $root/.log >&2; exit 1; }
	mkdir $root/dist
	cp "$dist"/brine_*.deb "$here/trial-inside.sh" "$here/trial-lib.sh" $root/dist
	cp /etc/hosts $root/etc/hosts
	mount -t proc clean $root/proc
	# What is fetched here, apt installs below without a network.
	chroot $root sh -c 'apt-get -qq update && apt-get -qq --download-only --no-install-recommends install /dist/brine_*.deb'
	unshare --net sh -c 'ip link set lo up && exec "$@"' sh chroot $root $inside sh /dist/trial-inside.sh /dist deb
	;;
*)
	echo "Usage: $0 quick|clean FOLDER" >&2
	exit 2
	;;
esac
