{% from slspath ~ '/map.jinja' import app %}
{{ grains['out'] }}/conf:
  file.recurse:
    - source: salt://app/conf
    - clean: True

restart {{ app.name }}:
  cmd.run:
    - name: echo {{ app.name }} {{ app.version }}
    - onchanges:
      - file: {{ grains['out'] }}/conf
