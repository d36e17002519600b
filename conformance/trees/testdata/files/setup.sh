# Files for the states to find, and a web server on loopback.
mkdir -p /srv/t /srv/www
cd /srv/t
for name in changed hidden kept perms victim unlinked checked backed-up was-file was-file2 over-file over-file2 blocked doomed moved hard-forced; do
	printf 'one\n2\nthree' >$name
done
printf 'a\0b' >binary
printf 'caf\351\n' >latin
ln -s victim through
ln -s unlinked replaced
ln -s elsewhere wrong
ln -s kept owned
mkdir -p owned-tree/sub shallow/sub silent clean/kept doomed-dir/sub synced/a.conf tidy/sub original/sub shared a-dir
touch owned-tree/sub/f shallow/sub/f silent/f clean/stale clean/x.keep clean/kept/f synced/stale synced/x.keep tidy/new.log tidy/sub/old.txt original/sub/f
touch -d '2001-01-01' tidy/sub/old.log tidy/sub/old.txt
ln -s /srv/t/kept owned-tree/sub/out
ln -s sub/f original/link
chgrp daemon shared
chmod 2775 shared
echo '{"z": 1, "m": {"x": 1, "y": 2}}' >merged.json

cd /srv/www
echo served >page
echo other >other
sha256sum other page >SUMS
python3 -m http.server --bind 127.0.0.1 8080 >/dev/null 2>&1 &
until python3 -c 'import socket; socket.create_connection(("127.0.0.1", 8080))' 2>/dev/null; do sleep 0.05; done
