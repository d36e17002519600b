'deb [arch=amd64 signed-by=/etc/apt/keyrings/tree.gpg] file:/srv/signed stable main':
  pkgrepo.managed:
    - file: /etc/apt/sources.list.d/signed.list
    - clean_file: True
    - key_url: salt://key.asc
    - aptkey: False
    - disabled: True
    - refresh: False
changed:
  pkgrepo.managed:
    - name: deb file:/srv/changed stable main
    - comps: main,extra
    - architectures: amd64,i386
    - disabled: True
    - refresh: False
'deb file:/srv/unwanted stable main': pkgrepo.absent
'deb file:/srv/never stable main':
  pkgrepo.absent:
    - keyid: 0123ABCD

answers:
  debconf.set:
    - name: t-daemon
    - data:
        t-daemon/start: {type: boolean, value: True}
        t-daemon/greeting: {type: string, value: good day}

several:
  pkg.installed:
    - install_recommends: False
    - pkgs:
      - t-daemon
      - t-range: '<2'
      - t-epoch: 1.0-1
      - t-conf
t-pinned:
  pkg.installed:
    - version: 1.0*
    - hold: True
t-newer:
  pkg.installed:
    - version: 1.0-1
    - allow_updates: True
t-held:
  pkg.installed:
    - hold: False
from-file:
  pkg.installed:
    - sources:
      - t-file: /srv/files/t-file_3.0.deb
t-unknown: pkg.installed
t-stale: pkg.latest
gone:
  pkg.removed:
    - pkgs: [t-gone, t-unknown]
other-version:
  pkg.removed:
    - name: t-newer
    - version: '<2'
keep:
  pkg.held:
    - name: t-epoch

t-daemon:
  service.running:
    - enable: True
    - require:
      - pkg: several
reloaded:
  service.running:
    - name: t-daemon
    - reload: True
    - watch:
      - pkg: t-stale
t-stopped:
  service.dead:
    - enable: False
t-broken: service.running
t-absent: service.dead
no-mask:
  service.masked:
    - name: t-daemon

functions:
  test.configurable_test_state:
    - changes: False
    - comment: {{ [
        salt.pkg.version('t-pinned', 't-e*'), salt.pkg.list_pkgs(), salt.pkg.version_cmp('1.0~rc1', '1.0'),
        salt.pkg.latest_version('t-range', 't-newer', refresh=False), salt.pkg.get_selections(state='hold'),
        salt.pkg.owner('/etc/t-conf'), salt.pkg.file_list('t-conf'), salt.pkg.get_repo('deb file:/srv/changed stable main'),
        salt.service.enabled('t-stopped'), salt.service.status('t-[ds]*'), salt.service.missing('t-daemon'),
        salt.alternatives.show_current('t-none'),
      ] | json | yaml_dquote }}
