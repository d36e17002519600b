groupadd -g 4000 crew
groupadd -g 4001 gone
groupadd -g 4002 moved
for name in old drifted leaver; do useradd -m -G crew -p '$6$salt$old' $name; done
mkdir -m 700 /home/old/.ssh
cat >/home/old/.ssh/authorized_keys <<-END
	# kept

	ssh-rsa AAAA stale
	no-pty ssh-ed25519 BBBB old comment
	ssh-rsa CCCC unwanted
END
cp /home/old/.ssh/authorized_keys /home/old/.ssh/managed
printf '%s\n' 'a.example,b.example ssh-rsa AAAA' 'c.example ssh-rsa BBBB' 'c.example ssh-ed25519 CCCC' >/home/old/.ssh/known_hosts
chown -R old: /home/old/.ssh
crontab -u old - <<-END
	5 4 * * * by hand
	# Lines below here are managed by Salt, do not edit
	OLD=1
	MAILTO=nobody
	# about SALT_CRON_IDENTIFIER:renamed
	1 2 * * * old command
	3 3 * * * adopted
	# SALT_CRON_IDENTIFIER:unwanted
	4 4 * * * unwanted
	# SALT_CRON_IDENTIFIER:settled
	17 * * * * settled
END
# Stands in for a server, so that both sides see the same key.
cat >/usr/local/bin/ssh-keyscan <<-'END'
	#!/bin/sh
	for host; do :; done
	[ "$host" = down.example ] || echo "$host ssh-ed25519 DDDD"
END
chmod +x /usr/local/bin/ssh-keyscan

rm -f /usr/bin/timedatectl /bin/timedatectl # Salt fails if it is there and systemd is not
mkdir -p /srv/t/source /srv/t/bound /srv/t/stale /srv/t/options /srv/t/entry
mount -t tmpfs stale /srv/t/stale
mount -t tmpfs tmpfs /srv/t/options
printf '%s\n' 'stale /srv/t/stale tmpfs defaults 0 0' 'tmpfs /srv/t/options tmpfs defaults' '/dev/old /srv/t/old ext4 defaults 0 2' >/etc/fstab
echo 'net.ipv4.tcp_fin_timeout=60' >>/etc/sysctl.conf
