#!/bin/sh
# Usage: VERSION=... NFPM=... dist.sh FOLDER
#
# Makes the .deb, the .rpm and the tar archive of bin/brine in FOLDER, with their sums.
set -eu
mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LC_ALL=C

# nfpm.yaml names the libraries, so a new one must not pass unseen.
headers=$(objdump -p ../../bin/brine)
unknown=$(echo "$headers" | awk '$1 == "NEEDED" && $2 !~ /^(lib(c|m|dl|pthread|resolv|pam|zmq)|ld-linux.*)\.so/ { print $2 }')
[ -z "$unknown" ] || { echo "$0: add the package of $unknown to nfpm.yaml, and its name here" >&2; exit 1; }

GLIBC=$(echo "$headers" | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
ARCH=$(go env GOARCH)
STAGE=$work/package
: "${MAINTAINER:=$(git log -1 --format='%an <%ae>' 2>/dev/null || echo 'Brine maintainers')}"
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export GLIBC ARCH STAGE MAINTAINER SOURCE_DATE_EPOCH VERSION

stage() { # stage DESTDIR PREFIX
	DESTDIR=$1 PREFIX=$2 ./install.sh install
	strip "$1$2/bin/brine"
}
mkdir "$work/out"
stage "$STAGE" /usr
for format in deb rpm; do "$NFPM" package --packager $format --target "$work/out" >/dev/null; done

# It holds no folders, so that unpacking it leaves the modes of /usr/local's alone.
name=brine-$VERSION-linux-$ARCH
stage "$work/archive" /usr/local
mv "$work/archive/usr/local" "$work/$name"
(cd "$work" && find "$name" ! -type d | sort | tar -czf "out/$name.tar.gz" --owner=root:0 --group=root:0 --mtime="@$SOURCE_DATE_EPOCH" -T -)

(cd "$work/out" && sha256sum brine* >SHA256SUMS)
rm -f "$out"/brine_*.deb "$out"/brine-*.rpm "$out"/brine-*.tar.gz
mv "$work"/out/* "$out"
ls -1 "$out"/brine*
