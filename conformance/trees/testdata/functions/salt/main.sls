/srv/t/results:
  file.managed:
    - source: salt://results.jinja
    - template: jinja

role:
  grains.present:
    - value: web
site,rack:
  grains.present:
    - value: {row: 4}
    - delimiter: ','
needs force:
  grains.present:
    - name: site
    - value: flat
tags:
  grains.list_present:
    - value: [a, b]
more tags:
  grains.list_present:
    - name: tags
    - value: [b, c]
unwanted tags:
  grains.list_absent:
    - name: tags
    - value: [x]
not a list:
  grains.list_present:
    - name: kernel
    - value: x
appended:
  grains.append:
    - name: tags
    - value: d
nothing to append to:
  grains.append:
    - value: d
scratch:
  grains.list_present:
    - value: [x, w]
scratch shrinks:
  grains.list_absent:
    - name: scratch
    - value: [x, z]
scratch is emptied:
  grains.absent:
    - name: scratch
    - force: true
scratch goes:
  grains.absent:
    - name: scratch
    - destructive: true
site:rack:row:
  grains.exists
missing:
  grains.exists

variables:
  environ.setenv:
    - value: {COLOUR: green, EMPTY: false}
COLOUR:
  environ.setenv:
    - value: green
bad variable:
  environ.setenv:
    - value: 5
later states see both:
  file.managed:
    - name: /srv/t/seen
    - template: jinja
    - contents: {% raw %}"{{ grains.get('role') }} {{ salt['grains.get']('tags') }} {{ salt['cmd.run']('printenv COLOUR') }}"{% endraw %}

tree/sent:
  event.send:
    - data: {a: 1}
tree/watched:
  event.wait:
    - data: {b: 2}
    - watch:
      - grains: role
