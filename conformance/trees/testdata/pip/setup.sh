#!/bin/sh
# Makes tiny wheels, and an environment that borrows the system's pip.
set -eu
wheel() {
	info=$1-$2.dist-info
	mkdir "$info"
	printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' "$1" "$2" >"$info/METADATA"
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
	printf '%s/%s,,\n' "$info" METADATA "$info" WHEEL "$info" RECORD >"$info/RECORD"
	touch -d 2020-01-01 "$info" "$info"/*
	/usr/bin/python3 -m zipfile -c "$1-$2-py3-none-any.whl" "$info"
}
mkdir -p /srv/t/wheels
cd /srv/t/wheels
wheel Tiny_One 1.0
wheel Tiny_One 2.0
wheel two 1.0
/usr/bin/python3 -m venv --without-pip --system-site-packages /srv/t/env
printf '[global]\nno-index = true\nfind-links = /srv/t/wheels\n' >/srv/t/env/pip.conf
