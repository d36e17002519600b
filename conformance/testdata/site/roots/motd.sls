{{ grains['out'] }}/motd:
  file.managed:
    - source: salt://motd.j2
    - template: jinja
    - mode: '0640'
    - makedirs: True

{{ grains['out'] }}/password:
  file.managed:
    - contents_pillar: password
    - mode: '0600'
