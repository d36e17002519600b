#!/bin/sh
# Prints the version of this checkout, in a form that dpkg and rpm sort by age: that
# of its tag, such as v1.2.3, or else the last release with the commit's time and id.
set -eu
cd "$(dirname "$0")/../.."

version=$(sed -n 's/^var Brine = "\(.*\)"$/\1/p' daemons/internal/version/version.go)
if [ -e .git ] && commit=$(TZ=UTC git log -1 --format=%cd.g%h --date=format-local:%Y%m%d%H%M%S 2>/dev/null); then
	if tag=$(git describe --tags --match 'v[0-9]*' --abbrev=0 2>/dev/null); then
		version=$(echo "${tag#v}" | tr - '~')
	fi
	if [ -n "$(git --no-optional-locks status --porcelain --untracked-files=no)" ]; then
		version=$version+$commit.dirty
	elif ! git describe --tags --match 'v[0-9]*' --exact-match >/dev/null 2>&1; then
		version=$version+$commit
	fi
fi
echo "$version"
