#!/bin/sh
# Usage: run.sh PACKAGE...
#
# Runs the tests in files tagged "conformance", and not the untagged tests
# beside them. RUN narrows them to the names that match an extended regular
# expression; TESTFLAGS goes to go test. If FORMULAS names a folder of
# formulas, the tests tagged "formulas" run too.
set -eu

tags=conformance,nomsgpack timeout=20m
if [ -n "${FORMULAS:-}" ]; then
	[ -d "$FORMULAS" ] || { echo "$0: FORMULAS must name a folder, and $FORMULAS is none" >&2; exit 1; }
	BRINE_FORMULAS=$(realpath "$FORMULAS")
	export BRINE_FORMULAS
	tags=$tags,formulas timeout=45m
fi

format='{{range .TestGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}}
{{end}}'
untagged=$(go list -e -f "$format" "$@" 2>/dev/null)
all=$(go list -e -tags $tags -f "$format" "$@")

# Each line is a test's name and its folder, which is relative to this one.
tests=$(echo "$all" | grep -vxF -e "$untagged" -e '' | while read -r file; do
	sed -n 's/^func \(Test[[:alnum:]_]*\)(.* \*testing\.T).*/\1/p' "$file" | grep -E -e "${RUN:-.}" |
		while read -r name; do echo "$name ./$(realpath --relative-to=. "${file%/*}")"; done
done)
[ -n "$tests" ] || { echo "$0: no conformance test matches in $*" >&2; exit 1; }

names=$(echo "$tests" | cut -d' ' -f1 | sort -u | paste -sd'|')
packages=$(echo "$tests" | cut -d' ' -f2 | sort -u)
# The work is in other processes and much of it is waiting, so these run without
# the race detector, and more at once than there are cores.
exec go test -tags $tags -vet=off -parallel 4 -count=1 -timeout $timeout -run "^($names)\$" ${TESTFLAGS:-} $packages
