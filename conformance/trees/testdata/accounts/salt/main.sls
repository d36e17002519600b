{% macro states(fun, all) %}
{% for args in all %}
{{ fun }} {{ loop.index }}:
  {{ fun }}:
  {% for key, v in args.items() %}
    - {{ key }}: {{ v | json }}
  {% endfor %}
{% endfor %}
{% endmacro %}

{{ states('group.present', [
  dict(name='fresh', gid=4100, addusers=['old']),
  dict(name='daemons', system=True),
  dict(name='twin', gid=4000, non_unique=True),
  dict(name='taken', gid=4002),
  dict(name='moved', gid=4200, members=['old', 'drifted']),
  dict(name='crew', addusers=['root'], delusers=['leaver']),
]) }}
{{ states('group.absent', [dict(name='gone'), dict(name='never')]) }}

{{ states('user.present', [
  dict(name='plain'),
  dict(name='full', uid=4300, gid='fresh', groups=['daemons'], optional_groups=['never', 'users'], home='/srv/full', shell='/bin/bash',
       password='$6$salt$hash', fullname='Full Name', roomnumber=12, other='a,b', date=19000, mindays=1, maxdays=90, warndays=5, inactdays=3, expire=30000),
  dict(name='service', system=True, createhome=False, usergroup=False, empty_password=True),
  dict(name='old', password='secret', hash_password=True, groups=['users'], remove_groups=False),
  dict(name='drifted', uid=4400, allow_uid_change=True, groups=['users'], home='/srv/homes/drifted', shell='/bin/false', workphone='1', maxdays=30,
       password='$6$salt$new', enforce_password=False, password_lock=True),
  dict(name='daemon', uid=4500, gid=4000, createhome=False),
  dict(name='needy', groups=['never']),
  dict(name='comma', fullname='Last, First'),
]) }}
{{ states('user.absent', [dict(name='leaver', purge=True), dict(name='never')]) }}

{{ states('ssh_auth.present', [
  dict(name='AAAA', user='plain', enc='ed25519', comment='two words', options=['no-pty', 'command="echo a b"']),
  dict(name='ssh-ed25519 BBBB new', user='old'),
  dict(name='from a file', user='old', source='salt://keys.pub'),
  dict(name='not*base64', user='old'),
  dict(name='GGGG', user='old', config='%h/.ssh/%u.keys'),
]) }}
{{ states('ssh_auth.absent', [dict(name='CCCC', user='old'), dict(name='CCCC', user='never')]) }}
{{ states('ssh_auth.manage', [dict(name='all', user='old', config='.ssh/managed', ssh_keys=['ssh-rsa AAAA stale', 'ssh-rsa HHHH', 'ssh-ed25519 BBBB x'])]) }}

{{ states('ssh_known_hosts.present', [
  dict(name='c.example', user='old', key='EEEE', enc='ssh-rsa', hash_known_hosts=False),
  dict(name='port.example', user='full', key='EEEE', enc='ssh-rsa', port=2222, hash_known_hosts=False),
  dict(name='scanned.example', hash_known_hosts=False),
  dict(name='wrong.example', fingerprint='00:11'),
  dict(name='down.example'),
]) }}
{{ states('ssh_known_hosts.absent', [dict(name='b.example', user='old'), dict(name='never.example')]) }}

{{ states('cron.present', [
  dict(name='new command', user='old', identifier='renamed', minute='*/5', dayweek='MON'),
  dict(name='adopted', user='old', minute=3, hour=3, comment='two\nlines', commented=True),
  dict(name='settled', user='old', minute='random'),
  dict(name='at boot', user='old', special='@reboot'),
]) }}
{{ states('cron.absent', [dict(name='unwanted', user='old'), dict(name='never', user='old')]) }}
{{ states('cron.env_present', [dict(name='MAILTO', value='root', user='old')]) }}
{{ states('cron.env_absent', [dict(name='OLD', user='old')]) }}
{{ states('cron.file', [dict(name='salt://table', user='drifted', template='jinja', context={'to': 'root'})]) }}

tables:
  cmd.run:
    - name: crontab -u old -l; crontab -u drifted -l

{{ states('sysctl.present', [
  dict(name='net.ipv4.tcp_fin_timeout', value=30),
  dict(name='net.ipv4.ip_local_port_range', value='20000 50000', config='/etc/sysctl.d/ports.conf'),
  dict(name='net.never', value=1),
]) }}
{{ states('mount.mounted', [
  dict(name='/srv/t/fresh/', device='tmpfs', fstype='tmpfs', opts='size=1m,nofail', mkmnt=True),
  dict(name='/srv/t/options', device='tmpfs', fstype='tmpfs', opts=['noexec', 'nosuid']),
  dict(name='/srv/t/bound', device='/srv/t/source', fstype='none', opts='bind', persist=False, hidden_opts='bind'),
  dict(name='/srv/t/later', device='/dev/later', fstype='ext4', mount=False, mkmnt=True, pass_num=2),
  dict(name='/srv/t/missing', device='tmpfs', fstype='tmpfs'),
]) }}
{{ states('mount.unmounted', [dict(name='/srv/t/stale', persist=True)]) }}
{{ states('mount.fstab_present', [dict(name='entry', fs_file='/srv/t/entry', fs_vfstype='tmpfs')]) }}
{{ states('mount.fstab_absent', [dict(name='/dev/old', fs_file='/srv/t/old')]) }}
{{ states('timezone.system', [dict(name='Europe/Oslo')]) }}
{{ states('locale.present', [dict(name='C.UTF-8')]) }}
{{ states('locale.system', [dict(name='POSIX')]) }}
