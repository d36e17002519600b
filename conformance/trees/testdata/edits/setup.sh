# The files that the states edit, and the archives that they extract.
mkdir -p /srv/t/patched/src /srv/a/src/app-1/bin /srv/a/src/app-1/ro
cd /srv/t
for name in replace add-line comment line line2 keys prune append prepend block block2 calls; do
	printf '# settings\nPort 22\n#Listen any\n  Indented yes\nname=old\n#size=1\nname=twice\nlast line\n' >$name
done
chown daemon:daemon replace
chmod 640 replace
printf 'one\r\ntwo\r\n# BEGIN\r\nold\r\n# END\r\n' >crlf
printf 'no break' >unended
printf 'first\nsecond\nthird\n' | tee patched/src/a.txt >patch-me
printf 'top=1\ngone=2\n\n[main]\n; note\n#debug = no\nport=80\nlong = a\n  b\n\n\n[old]\nk=v\n[other]\nx=1\ny=2\n' | tee a.ini >strict.ini
printf '# hosts\n127.0.0.1 localhost\n\n192.0.2.1 one uno # first\n192.0.2.2 two moved\n192.0.2.2 dos\n192.0.2.9 nine\n' >hosts
printf '# mail\npostmaster:    root\n\nwww: root # web\nold: nobody\n' >aliases

cd /srv/a/src
echo text >app-1/README
echo '#!/bin/sh' >app-1/bin/run
echo kept >app-1/ro/file
chmod 750 app-1/bin/run
chmod 555 app-1/ro
chown daemon:daemon app-1/README
ln -s bin/run app-1/link
zip -qry ../app.zip app-1
ln app-1/README app-1/same
pack() { tar --sort=name --mtime=@1700000000 "$@"; }
for ending in tar tar.gz tar.bz2 tar.xz tar.zst; do
	pack -caf ../app.$ending app-1
done
pack -C app-1 -czf ../dot.tgz .
pack -C app-1 -cf ../flat.tar README bin
sha256sum ../app.tar.gz >../SUMS
mkdir -p /srv/x/mistyped/app-1/README /srv/x/clean/app-1 /srv/x/parent
touch /srv/x/clean/app-1/stale /srv/x/clean/beside /srv/x/parent/stale
