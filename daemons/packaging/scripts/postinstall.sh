#!/bin/sh
# Starts and enables nothing. After an upgrade it restarts what runs already.
set -e
[ -d /run/systemd/system ] || exit 0

systemctl daemon-reload || true
# dpkg gives "configure" and the old version, and rpm the number of versions installed.
case $1:${2:-} in
configure:?* | [2-9]:)
	# The minion may be what runs this upgrade, and it waits for the upgrade's end.
	systemctl --no-block try-restart brine-master.service brine-api.service brine-minion.service || true
	;;
esac
