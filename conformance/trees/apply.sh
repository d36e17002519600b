#!/bin/sh
# Usage: apply.sh SALT_CALL OUT [SLS], in a throwaway root, with TREE set.
#
# Applies a tree three times, and leaves each run's results and files in OUT.
set -eu
call=$1 out=$2
shift 2
[ -d /.changes ] || { echo "$0: this is not a throwaway root" >&2; exit 1; }

snapshot() {
	tar -C /.changes --numeric-owner --warning=none --exclude=__pycache__ --anchored \
		--exclude=./var/cache --exclude=./var/log --exclude=./var/lib/apt/lists --exclude=./etc/salt/pki \
		-cf "$out/$1.tar" . || [ $? -eq 1 ] # 1: a daemon wrote to a file meanwhile
}

rm -rf /etc/salt
mkdir -p /etc/salt/minion.d /etc/salt/pki
cat >/etc/salt/minion <<-END
	id: tree
	file_client: local
	file_roots: {base: ['$TREE/salt']}
	pillar_roots: {base: ['$TREE/pillar']}
	enable_fqdns_grains: false
END
[ ! -f "$TREE/minion" ] || sed "s|\$TREE|$TREE|g" "$TREE/minion" >/etc/salt/minion.d/tree.conf
[ ! -f "$TREE/setup.sh" ] || sh -eu "$TREE/setup.sh" >"$out/setup.log" 2>&1 || { cat "$out/setup.log"; exit 1; }
snapshot setup

for run in test first second; do
	[ $run = test ] && test=True || test=False
	status=0
	"$call" --out=json --out-file="$out/$run.json" --retcode-passthrough state.apply "$@" test=$test >"$out/$run.log" 2>&1 </dev/null || status=$?
	echo $status >"$out/$run.status"
	ps -eo stat=,comm= | awk '$1 !~ /^Z/ { print $2 }' >"$out/$run.running"
	snapshot $run
done
