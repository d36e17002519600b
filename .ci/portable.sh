#!/bin/sh
# Compiles for macOS and Windows every package whose imports reach no cgo. The
# standard library's own cgo does not count, since it has Go to fall back on.
set -eu
cd "$(dirname "$0")/.."

cgo=$(CGO_ENABLED=1 go list -deps -f '{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}' ./...)
all=$(CGO_ENABLED=1 go list -f '{{if .GoFiles}}{{.ImportPath}} {{join .Deps " "}}{{end}}' ./...)
free=$(echo "$all" | cgo=$cgo awk '
	BEGIN { split(ENVIRON["cgo"], names, "\n"); for (i in names) cgo[names[i]] }
	{ for (i = 1; i <= NF; i++) if ($i in cgo) next; print $1 }')
[ -n "$free" ] || { echo "$0: found no package to compile" >&2; exit 1; }

status=0
for system in darwin/arm64 windows/amd64; do
	echo "$system: $(echo "$free" | wc -l) of $(echo "$all" | wc -l) packages are free of cgo"
	# Nothing runs the result, so no time goes to optimising it, and little to the compiler's garbage.
	GOGC=400 CGO_ENABLED=0 GOOS=${system%/*} GOARCH=${system#*/} go build -gcflags='all=-N -l -dwarf=false' $free || status=1
done
exit $status
