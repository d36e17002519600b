# shellcheck shell=sh
# What the trials share. They install packages and write /etc/salt, so this stops them on a host.
grep -q ' / / .* - .* \(clean\|throwaway\) ' /proc/self/mountinfo ||
	{ echo "$0: this is not a throwaway root; use trial.sh" >&2; exit 2; }
cd /

fail() {
	echo "FAILED: $*" >&2
	tail -n 20 /var/log/salt/* >&2 || true
	exit 1
}
same() { [ "$2" = "$3" ] || fail "$1: got '$2', want '$3'"; }
await() { # await WHAT COMMAND...
	what=$1 tries=600
	shift
	until "$@" >/tmp/await 2>&1; do
		[ $((tries -= 1)) -gt 0 ] || fail "$what: $(cat /tmp/await)"
		sleep 0.2
	done
}
