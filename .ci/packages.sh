#!/bin/sh
# Usage: packages.sh GROUP...
#
# Installs the Debian or Ubuntu packages that the groups lack. Without the right
# to, it prints the command that does and fails. Silent when nothing is missing.
set -eu

missing=
# need PACKAGE PROBE... notes PACKAGE as missing unless PROBE succeeds.
need() {
	package=$1
	shift
	"$@" >/dev/null 2>&1 || missing="$missing $package"
}

# pythons CODE runs CODE in the chosen Python and, if there is one, in the system's.
pythons() {
	"${PYTHON:-python3}" -c "$1" && { [ ! -x /usr/bin/python3 ] || /usr/bin/python3 -c "$1"; }
}

for group; do
	case $group in
	build)
		need make command -v make
		need ca-certificates sh -c '! command -v apt-get || test -s /etc/ssl/certs/ca-certificates.crt'
		need gcc command -v "${CC:-gcc}"
		need libc6-dev sh -c 'echo "#include <stdlib.h>" | ${CC:-gcc} -E -'
		need pkg-config command -v pkg-config
		need libzmq3-dev pkg-config --exists libzmq
		need libpam0g-dev sh -c 'echo "#include <security/pam_appl.h>" | ${CC:-gcc} -E -'
		;;
	test)
		need git command -v git
		need gnupg command -v gpg
		need patch command -v patch
		need postgresql sh -c 'ls /usr/lib/postgresql/*/bin/initdb'
		need python3 command -v python3
		need util-linux sh -c 'command -v unshare && command -v nsenter && command -v prlimit'
		;;
	python)
		need python3-venv pythons 'import ensurepip'
		;;
	conformance)
		need python3-dev pythons 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
		need python3-pip /usr/bin/python3 -m pip --version
		need openssh-client command -v ssh
		need openssh-server test -x /usr/sbin/sshd
		need slapd test -x /usr/sbin/slapd
		need mariadb-server-core sh -c 'test -x /usr/sbin/mariadbd && command -v mariadb-install-db'
		need mariadb-client-core command -v mariadb
		need openssl command -v openssl
		need cron command -v crontab
		need locales test -x /usr/sbin/update-locale
		need tzdata test -e /usr/share/zoneinfo/Europe/Oslo
		need procps command -v ps
		need bzip2 command -v bzip2
		need xz-utils command -v xz
		need zstd command -v zstd
		need zip command -v zip
		need debconf-utils command -v debconf-get-selections
		need iproute2 env PATH="$PATH:/usr/sbin:/sbin" sh -c 'command -v ip'
		;;
	cluster)
		need haproxy test -x /usr/sbin/haproxy
		;;
	bench)
		need nats-server env PATH="$PATH:/usr/sbin" sh -c 'command -v nats-server'
		;;
	monitoring)
		need prometheus sh -c 'command -v prometheus && command -v promtool'
		;;
	dist-check)
		need rpm command -v rpm
		need systemd command -v systemd-analyze
		need iproute2 env PATH="$PATH:/usr/sbin:/sbin" sh -c 'command -v ip'
		;;
	dist-trial)
		need debootstrap test -x /usr/sbin/debootstrap
		need iproute2 env PATH="$PATH:/usr/sbin:/sbin" sh -c 'command -v ip'
		;;
	formulas)
		need dpkg-dev command -v dpkg-scanpackages
		;;
	*)
		echo "$0: unknown group $group" >&2
		exit 2
		;;
	esac
done
[ -n "$missing" ] || exit 0

install="apt-get update && apt-get install -y --no-install-recommends$missing"
if ! command -v apt-get >/dev/null; then
	echo "Install this system's equivalents of these Debian packages:$missing" >&2
	exit 1
elif [ "$(id -u)" -eq 0 ]; then
	sudo=
elif sudo -n true 2>/dev/null; then
	sudo="sudo -n"
else
	printf "System packages are missing. Install them with:\n\n  sudo sh -c '%s'\n\n" "$install" >&2
	exit 1
fi

echo "Installing system packages:$missing"
# The tests run their own sshd. Unpacking the package must not open port 22.
case $missing in *openssh-server*)
	$sudo mkdir -p /etc/ssh
	$sudo touch /etc/ssh/sshd_not_to_be_run
	echo "The system's SSH service stays off until /etc/ssh/sshd_not_to_be_run is removed."
	;;
esac
# The tests need only crontab, not its daemon, and start their own copies of the others.
for service in cron haproxy nats-server postgresql prometheus; do
	case "$missing " in *" $service "*)
		$sudo mkdir -p /etc/systemd/system
		$sudo ln -sf /dev/null "/etc/systemd/system/$service.service"
		echo "The system's $service service stays off until 'systemctl unmask $service'."
		;;
	esac
done
# The tests run their own slapd too. Left without a configuration, the system's does not start.
case $missing in *slapd*)
	install="echo slapd slapd/no_configuration boolean true | debconf-set-selections && $install"
	;;
esac
# Nor is a cluster made for the system's PostgreSQL.
case $missing in *postgresql*)
	$sudo mkdir -p /etc/postgresql-common/createcluster.d
	echo 'create_main_cluster = false' | $sudo tee /etc/postgresql-common/createcluster.d/brine-tests.conf >/dev/null
	;;
esac
# The lock makes the jobs of a parallel make take turns.
exec flock "$0" $sudo env DEBIAN_FRONTEND=noninteractive sh -c "$install"
