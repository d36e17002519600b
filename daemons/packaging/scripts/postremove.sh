#!/bin/sh
# Configuration, keys, caches and logs are Salt's too, and stay even after a purge.
set -e
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
