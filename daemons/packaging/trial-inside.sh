#!/bin/sh
# Usage: VERSION=... trial-inside.sh FOLDER deb|formats...
#
# The part of trial.sh that tries the packages in a throwaway root without an init.
set -eu
dist=$1
shift
. "${0%/*}/trial-lib.sh"

installed() { # installed PREFIX
	same version "$("$1/lib/brine/bin/salt-call" --version | sed 's/.*(Brine \(.*\))/\1/')" "$VERSION"
	for role in master minion api; do
		same "the $role's unit" "$(sed -n 's/^ExecStart=//p' "$1/lib/systemd/system/brine-$role.service")" "$1/lib/brine/bin/salt-$role"
	done
	! grep -qs '^salt-' /proc/[0-9]*/comm || fail "installing started a daemon"
	same "enabled units" "$(find /etc/systemd -name 'brine*' 2>/dev/null)" ""
}
python_files="/usr/bin/salt /usr/bin/salt-master /usr/lib/systemd/system/salt-master.service /usr/share/bash-completion/completions/salt"

deb() {
	echo "--- .deb, beside stand-ins for Python Salt's files"
	rm -rf /etc/salt
	for file in $python_files; do mkdir -p "${file%/*}" && echo '# python' >"$file"; done
	apt-get -qq -o Dpkg::Use-Pty=0 --no-install-recommends install "$dist"/brine_*.deb >/tmp/apt 2>&1 || fail "apt: $(cat /tmp/apt)"
	installed /usr
	files=$(dpkg-deb --fsys-tarfile "$dist"/brine_*.deb | tar -t | sed 's|^\./usr/||; /\/$/d; /^$/d' | sort)
	same "paths that are not Brine's own" "$(echo "$files" | grep -v brine)" ""
	same "Python's files" "$(cat $python_files | uniq)" '# python'
	[ ! -e /etc/salt ] || fail "the package made /etc/salt"

	echo "--- a master as the user salt, a minion and a job"
	id salt >/dev/null 2>&1 || useradd --system --no-create-home salt
	mkdir -p /etc/salt/master.d /etc/salt/minion.d /srv/salt
	cp /usr/share/brine/examples/* /etc/salt
	printf 'user: salt\ninterface: 127.0.0.1\n' >/etc/salt/master.d/trial.conf
	printf 'master: 127.0.0.1\nid: trial\nacceptance_wait_time: 1\n' >/etc/salt/minion.d/trial.conf
	printf '/tmp/greeting:\n  file.managed:\n    - contents: hello from {{ grains.id }}\n' >/srv/salt/greet.sls
	/usr/lib/brine/bin/salt-master -d
	await "the master's start" test -S /var/run/salt/master/master_event_pub.ipc
	/usr/lib/brine/bin/salt-minion -d
	await "the minion's key" test -s /etc/salt/pki/master/minions_pre/trial
	brine salt-key -y -a trial
	await "the minion's answer" brine salt -t 2 trial test.ping
	brine salt -t 120 trial state.apply greet --state-output=terse
	same "the managed file" "$(cat /tmp/greeting)" "hello from trial"
	same "files of the master's that salt does not own" "$(find /etc/salt/pki/master /var/cache/salt/master /var/log/salt/master ! -user salt)" ""
	for role in minion master; do
		! brine salt-$role -d 2>/tmp/second && grep -q 'already running' /tmp/second || fail "a second $role: $(cat /tmp/second)"
		kill "$(cat /var/run/salt-$role.pid)"
		await "the $role's end" test ! -s /var/run/salt-$role.pid
	done

	echo "--- removal"
	if command -v systemctl >/dev/null; then
		same "systemd-analyze verify" "$(systemd-analyze verify /usr/lib/systemd/system/brine-*.service 2>&1 | grep -v salt-master.service)" ""
		systemctl --quiet enable brine-master brine-minion brine-api
	fi
	dpkg --purge brine >/dev/null
	same "files left" "$(cd /usr && ls -d $files 2>/dev/null; find /etc/systemd -name 'brine*' 2>/dev/null)" ""
	same "Python's files" "$(cat $python_files | uniq)" '# python'
	test -s /etc/salt/master -a -s /etc/salt/pki/master/master.pem || fail "the purge took configuration or keys"
}

# formats follows deb, and holds the other two to its list of files.
formats() {
	want=$(echo "$files" | grep -v /vendor-completions/)
	echo "--- .rpm"
	rpm=$(echo "$dist"/brine-*.rpm)
	same "what the .rpm requires" "$(rpm -qp --requires "$rpm" | grep -o '^lib[a-z]*\.so\.[0-9]*' | sort | xargs)" "libc.so.6 libpam.so.0 libzmq.so.5"
	same "what the .rpm owns" "$(rpm -qpl "$rpm" | grep -v brine)" ""
	# The libraries are there, but only dpkg knows of them.
	rpm --quiet -i --nodeps "$rpm" 2>/tmp/rpm || fail "rpm: $(cat /tmp/rpm)"
	installed /usr
	same "the .rpm's files" "$(cd /usr && ls -d $want)" "$want"
	rpm -e brine 2>/tmp/rpm || fail "rpm: $(cat /tmp/rpm)"
	same "files left" "$(cd /usr && ls -d $want 2>/dev/null)" ""

	echo "--- tar"
	same "the archive's files" "$(tar -tf "$dist"/brine-*.tar.gz | cut -d/ -f2- | sort)" "$want"
	tar -xf "$dist"/brine-*.tar.gz -C /usr/local --strip-components=1
	installed /usr/local
	(cd "$dist" && sha256sum --quiet -c SHA256SUMS)
}

for part; do $part; done
echo "--- passed"
