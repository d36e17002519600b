# Prepares a throwaway root for a formula, so that its packages are really
# installed and its services really started. PACKAGES is an apt repository.
export DEBIAN_FRONTEND=noninteractive
rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/* /var/lib/dpkg/updates
mkdir /var/lib/dpkg/updates
echo "deb [trusted=yes] file:$PACKAGES ./" >/etc/apt/sources.list
apt-get update

# Every name and address in the pillars leads to loopback.
echo 127.0.0.1 0.pool.ntp.org 1.pool.ntp.org 2.pool.ntp.org 3.pool.ntp.org \
	0.us.pool.ntp.org 1.us.pool.ntp.org 2.us.pool.ntp.org 3.us.pool.ntp.org importanthost \
	server1 server2 web1.example.com web2.example.com web3.example.com apiserver1.example.com apiserver2.example.com >>/etc/hosts
ip route add local default dev lo
echo nameserver 127.0.0.1 >>/etc/resolv.conf

# Beside a systemd that is not running, states leave services alone.
rm -f /bin/systemctl /usr/bin/systemctl /sbin/runlevel
printf '#!/bin/sh\necho N 2\n' >/sbin/runlevel
# It is for the states to start services, not for the packages.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /sbin/runlevel /usr/sbin/policy-rc.d

purge() { dpkg --purge --force-depends "$@"; }

case $FORMULA in
users)
	# The pillars give one user uid 1001, so nobody else may have it or get it.
	if owner=$(id -nu 1001 2>/dev/null); then userdel --force "$owner"; fi
	sed -i 's/^UID_MIN.*/UID_MIN 2000/' /etc/login.defs
	;;
openssh)
	# New host keys would differ between the two roots.
	cp -a /etc/ssh /tmp/ssh
	purge openssh-server
	cp -a /tmp/ssh/ssh_host_* /etc/ssh
	rm -f /etc/ssh/sshd_not_to_be_run
	mkdir /run/sshd # the formula checks its configuration before the first start makes this
	apt-get install -qy bind9-dnsutils # without it, Salt cannot render known_hosts in a test run
	;;
logrotate)
	purge logrotate
	apt-get install -qy cron # the formula starts it, but leaves installing it to another
	;;
ntp)
	purge systemd-timesyncd # it excludes other time daemons
	# ntpd ends if it cannot take the right to set the clock along to its own user. Nobody has that right here.
	echo 'DPkg::Post-Invoke {"sed -i /ntpsec:ntpsec/d /etc/init.d/ntpsec";};' >/etc/apt/apt.conf.d/ntpd
	;;
esac
