options:
  ini.options_present:
    - name: /srv/t/a.ini
    - sections: {top: 1, added: true, main: {debug: 'yes', port: 8080}, new: {k: v}}
no options:
  ini.options_absent:
    - name: /srv/t/a.ini
    - sections: {other: [x, z]}
no sections:
  ini.sections_absent:
    - name: /srv/t/a.ini
    - sections: [old, never]
strict:
  ini.options_present:
    - name: /srv/t/strict.ini
    - strict: true
    - sections: {top: 1, main: {port: 80}, other: {x: 1, y: 3}}
/srv/t/new.ini:
  ini.options_present:
    - separator: ':'
    - no_spaces: true
    - sections: {s: {k: v}}

moved:
  host.present: [ip: 192.0.2.3, clean: true, comment: here now]
one:
  host.present: [ip: [192.0.2.1, '2001:db8::1']]
uno:
  host.absent: [ip: 192.0.2.1]
192.0.2.9:
  host.only: [hostnames: [a, b]]

www:
  alias.present: [target: webmaster]
staff:
  alias.present: [target: 'a, b']
old:
  alias.absent
