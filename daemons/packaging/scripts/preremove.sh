#!/bin/sh
# Stops and disables the units, unless this is an upgrade.
set -e
# dpkg gives "remove", and rpm the number of versions that will be left.
case $1 in remove | 0) ;; *) exit 0 ;; esac
command -v systemctl >/dev/null || exit 0

units="brine-minion.service brine-api.service brine-master.service"
systemctl --quiet disable $units || true
if [ -d /run/systemd/system ]; then
	# The minion may be what runs this removal, and it waits for the removal's end.
	systemctl --no-block stop $units || true
fi
