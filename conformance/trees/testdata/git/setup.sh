#!/bin/sh
# Makes a repository, and clones of it that then fall behind or stray.
set -eu
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid GIT_AUTHOR_DATE='2020-01-01T00:00:00Z'
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid GIT_COMMITTER_DATE='2020-01-01T00:00:00Z'
commit() {
	echo "$2" >"$1/f"
	git -C "$1" add f
	git -C "$1" commit -qm "$2"
}
mkdir -p /srv/t/full /srv/t/wiped
cd /srv/t
touch full/x wiped/x
git init -q -b main origin
commit origin one
git -C origin tag -a v1 -m v1
git -C origin branch dev
for name in behind dirty discarded strayed reset switched held; do
	git clone -q origin $name
done
echo mine | tee dirty/f >discarded/f
commit strayed mine
commit reset mine
git -C behind tag local
commit origin two
git -C origin tag v2
