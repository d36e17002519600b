{% macro extract(folder, archive) %}
/srv/x/{{ folder }}:
  archive.extracted:
    - source: {{ archive if ':' in archive else '/srv/a/' ~ archive }}
{%- for key, value in kwargs.items() %}
    - {{ key }}: {{ value | json }}
{%- endfor %}
{% endmacro %}

{{ extract('gz', 'app.tar.gz', source_hash='/srv/a/SUMS', source_hash_update=True) }}
{{ extract('bz2', 'app.tar.bz2', user='nobody', group='daemon', trim_output=2) }}
{{ extract('xz', 'app.tar.xz', user='nobody', enforce_ownership_on='/srv/x/xz/app-1/bin', if_missing='/srv/x/xz/app-1') }}
{{ extract('zst', 'app.tar.zst', archive_format='tar', options='--zstd', list_options='zstd -dc') }}
{{ extract('zip', 'app.zip', trim_output=True) }}
{{ extract('zip-plain', 'app.zip', extract_perms=False) }}
{{ extract('strip', 'app.tar.gz', options='z --strip-components=1 --no-same-owner', enforce_toplevel=False, group='daemon') }}
{{ extract('dot', 'dot.tgz', user='nobody') }}
{{ extract('served', 'salt://app.tar.gz', keep_source=False) }}
{{ extract('bomb', 'flat.tar') }}
{{ extract('mistyped', 'app.tar') }}
{{ extract('clean', 'app.tar', clean=True) }}
{{ extract('parent', 'app.tar', clean_parent=True, overwrite=True) }}
{{ extract('wrong-hash', 'app.tar', source_hash='md5=' ~ '0' * 32) }}
{{ extract('no-source', 'none.tar') }}
{{ extract('no-user', 'app.tar', user='no-such-user') }}
