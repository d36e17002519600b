#!/bin/sh
# Usage: install.sh LOCK DIR
#
# Makes DIR a virtual environment that holds exactly the packages in LOCK.
# PYTHON names the interpreter. The stamp is written last, so an interrupted
# install is begun again and never taken for a finished one.
set -eu

[ $# -eq 2 ] || { echo "usage: $0 LOCK DIR" >&2; exit 2; }
lock=$1 dir=$2
fail() { echo "$0: $*" >&2; exit 1; }

[ -r "$lock" ] || fail "cannot read $lock"

# The locks were made with Python 3.11, so that is tried first. The system's comes
# before others: it is built with optimisations, which pyenv's leaves out.
python=
for candidate in ${PYTHON:-/usr/bin/python3.11 python3.11 python3}; do
	if "$candidate" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
		python=$candidate
		break
	fi
done
[ -n "$python" ] || fail "Python 3.11 or later is needed, with its venv module (python3-venv), and ${PYTHON:-python3} is not that; name one with PYTHON=/path/to/python3.11"

hash=$({ echo "$python"; grep -v '^#' "$lock"; } | sha256sum | cut -d' ' -f1)
mkdir -p "$(dirname "$dir")"
exec 9>"$dir.lock"
flock 9
if [ "$(cat "$dir/.installed" 2>/dev/null)" = "$hash" ] && [ -x "$dir/bin/python" ]; then
	exit 0
fi
if [ -n "$(ls -A "$dir" 2>/dev/null)" ] && [ ! -e "$dir/.installed" ]; then
	fail "$dir was not made by this script; move it away"
fi
hint="with $("$python" -V); if that is not 3.11, try PYTHON=/path/to/python3.11"

echo "Installing $(basename "$lock" .lock) into $dir"
if [ -d "$dir" ]; then
	: >"$dir/.installed"
	find "$dir" -mindepth 1 -maxdepth 1 ! -name .installed -exec rm -rf {} +
fi
mkdir -p "$dir"
: >"$dir/.installed"
"$python" -m venv "$dir"
"$dir/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --requirement "$lock" ||
	fail "cannot install $lock $hint"
if [ -e "$dir/bin/salt" ]; then
	"$dir/bin/python" -W ignore -c 'import salt.master, salt.minion' || fail "Salt does not load $hint"
fi
echo "$hash" >"$dir/.installed"
