# Replaces the system's packages, as dpkg and apt see them, with a few tiny ones.
export SOURCE_DATE_EPOCH=1700000000
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/* /etc/apt/trusted.gpg /etc/apt/trusted.gpg.d/* \
	/var/lib/apt/lists/* /var/lib/apt/extended_states /var/lib/dpkg/triggers/* /var/lib/dpkg/updates /usr/sbin/policy-rc.d
mkdir /var/lib/dpkg/updates
# Beside a systemd that is not running, states leave services alone.
rm -f /bin/systemctl /usr/bin/systemctl /sbin/runlevel
printf '#!/bin/sh\necho N 2\n' >/sbin/runlevel
chmod +x /sbin/runlevel
: >/var/lib/dpkg/status
echo 'Dpkg::Use-Pty "false";' >/etc/apt/apt.conf.d/tree
mkdir -p /srv/repo /srv/files /tmp/build
cd /tmp/build

# package FOLDER NAME VERSION [FIELD] builds what is in the folder NAME.
package() {
	mkdir -p "$2/DEBIAN"
	printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\n%b' "$2" "$3" "${4:+$4\n}" >"$2/DEBIAN/control"
	deb=$2_${3#*:}.deb
	dpkg-deb -Znone --build "$2" "/srv/$1/$deb"
	[ "$1" != repo ] || {
		cat "$2/DEBIAN/control"
		printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$deb" "$(stat -c %s "/srv/repo/$deb")" "$(sha256sum <"/srv/repo/$deb" | cut -c-64)"
	} >>/srv/repo/Packages
}

mkdir -p t-conf/DEBIAN t-conf/etc t-daemon/DEBIAN t-daemon/etc/init.d
echo setting >t-conf/etc/t-conf
echo /etc/t-conf >t-conf/DEBIAN/conffiles
cat >t-daemon/etc/init.d/t-daemon <<'END'
#!/bin/sh
### BEGIN INIT INFO
# Provides: t-daemon
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
name=${0##*/}
daemon="start-stop-daemon --quiet --pidfile /run/$name.pid"
[ "$1" = status ] || echo "$1" >>"/srv/$name.calls"
case $name:$1 in
t-broken:*) exit 1 ;;
*:start) $daemon --start --oknodo --background --make-pidfile --exec /bin/sleep -- 600 ;;
*:stop) $daemon --stop --oknodo --remove-pidfile ;;
*:status) $daemon --status ;;
esac
END
chmod +x t-daemon/etc/init.d/t-daemon
for name in t-stopped t-broken; do
	sed "s/t-daemon/$name/" t-daemon/etc/init.d/t-daemon >/etc/init.d/$name
	chmod +x /etc/init.d/$name
	update-rc.d $name defaults
done
service t-stopped start
printf '#!/bin/sh\nupdate-rc.d t-daemon defaults-disabled\n' >t-daemon/DEBIAN/postinst
chmod +x t-daemon/DEBIAN/postinst
# Salt enables a service only if this, which Debian no longer installs, succeeds.
command -v insserv || ln -s /bin/true /usr/local/sbin/insserv

for version in 1.0-1 1.5-1 2.0-1; do
	for name in t-pinned t-range t-stale t-newer; do package repo $name $version; done
done
package repo t-daemon 1.0 'Depends: t-lib\nRecommends: t-extra'
package repo t-epoch 2:1.0-1
for name in t-lib t-extra t-conf t-gone t-held; do package repo $name 1.0; done
package files t-file 3.0
dpkg -i /srv/repo/t-stale_1.0-1.deb /srv/repo/t-newer_2.0-1.deb /srv/repo/t-epoch_* /srv/repo/t-conf_* /srv/repo/t-gone_* /srv/repo/t-held_*
echo t-held hold | dpkg --set-selections

cat >/etc/apt/sources.list <<END
# A comment that must stay.
deb [trusted=yes] file:/srv/repo ./
# deb file:/srv/old stable main contrib
# deb file:/srv/changed stable main
END
echo '# deb file:/srv/unwanted stable main' >/etc/apt/sources.list.d/unwanted.list
echo '# deb file:/srv/clutter stable main' >/etc/apt/sources.list.d/signed.list
apt-get update

