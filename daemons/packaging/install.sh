#!/bin/sh
# Usage: [PREFIX=/usr/local] [DESTDIR=] install.sh install|uninstall
#
# Puts bin/brine and what goes with it under PREFIX, or takes them away. The
# packages are made from the same layout. No path is one of Python Salt's.
set -eu
cd "$(dirname "$0")/../.."
here=daemons/packaging
prefix=${PREFIX-/usr/local}
prefix=${prefix%/}
case $prefix in
[!/]* | *[!A-Za-z0-9/._+-]*)
	echo "$0: PREFIX goes into systemd units, and must be an absolute path of letters, digits and /._+-" >&2
	exit 2
	;;
esac
to=${DESTDIR:-}$prefix
umask 022

case ${1:-} in
install)
	put() { install -D -m "${3:-644}" "$1" "$to/$2"; }
	;;
uninstall)
	put() { rm -f "$to/$2"; }
	;;
*)
	echo "Usage: $0 install|uninstall" >&2
	exit 2
	;;
esac

put bin/brine bin/brine 755
put $here/completion/brine.bash share/bash-completion/completions/brine
put $here/completion/brine.zsh share/zsh/site-functions/_brine
put $here/completion/brine.fish share/fish/vendor_completions.d/brine.fish
for unit in $here/systemd/*.service; do
	sed "s|@PREFIX@|$prefix|" "$unit" | put /dev/stdin "lib/systemd/system/${unit##*/}"
done

# These folders are Brine's alone, and are replaced whole.
rm -rf "$to/lib/brine" "$to/share/brine" "$to/share/doc/brine"
[ "$1" = install ] || exit 0

mkdir -p "$to/lib/brine/bin" "$to/share/brine/examples" "$to/share/doc/brine"
for link in bin/salt*; do ln -s ../../../bin/brine "$to/lib/brine/$link"; done
install -m 644 $here/examples/* "$to/share/brine/examples"
install -m 644 docs/*.* "$to/share/doc/brine"
