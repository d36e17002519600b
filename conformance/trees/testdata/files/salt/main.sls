{% set web = 'http://127.0.0.1:8080' %}
{% set served = 'c5acc4ae7d85cda11df11e6bc0c06ab55bffbd2b3db121d0a9e3ebb98bd98cac' %}
{% macro file(fun, name) %}
{{ fun }} {{ name }}:
  file.{{ fun }}:
    - name: /srv/t/{{ name }}
{%- for key, v in kwargs | dictsort %}
    - {{ key }}: {{ v | json }}
{%- endfor %}
{% endmacro %}
{% set plain = 'salt://f/plain' %}

{{ file('managed', 'new', source=plain) }}
{{ file('managed', 'deep/er/new', source=plain, user='daemon', group='bin', mode=640, makedirs=True) }}
{{ file('managed', 'deep2/new', contents='x', mode='0600', dir_mode='2750', makedirs=True, user=1234) }}
{{ file('managed', 'shared/new', contents='x', group='daemon') }}
{{ file('managed', 'changed', source=['salt://no', '/no', web ~ '/no', plain], mode='4755', user='daemon') }}
{{ file('managed', 'hidden', source=plain, show_changes=False) }}
{{ file('managed', 'binary', source=plain) }}
{{ file('managed', 'latin', contents='tea') }}
{{ file('managed', 'kept', source=plain, replace=False) }}
{{ file('managed', 'perms', mode=600, group='daemon') }}
{{ file('managed', 'empty', mode=640) }}
{{ file('managed', 'uncreated', source=plain, create=False) }}
{{ file('managed', 'tool', source='salt://f/tool', mode='keep', keep_source=False) }}
{{ file('managed', 'through', contents='followed') }}
{{ file('managed', 'replaced', source=plain, follow_symlinks=False) }}
{{ file('managed', 'backed-up', source=plain, backup='minion') }}
{{ file('managed', 'local', source='/srv/www/page') }}
{{ file('managed', 'local-url', source='file:///srv/www/page', new_file_diff=False, mode=444) }}
{{ file('managed', 'shown', contents='a', new_file_diff=True) }}
{{ file('managed', 'rendered', source='salt://f/vars.jinja', template='jinja', mode=644, user='root', defaults={'a': 1, 'b': 2}, context={'b': [3]}, extra='keyword') }}
{{ file('managed', 'lines', contents=['a', 1, '', 'b\r\nc\n']) }}
{{ file('managed', 'blank', contents='') }}
{{ file('managed', 'bare', contents='a\n\n', contents_newline=False) }}
{{ file('managed', 'inline', contents='{{ a }}', template='jinja', context={'a': 5}) }}
{{ file('managed', 'pillar', contents_pillar=['key|text', 'key|other'], contents_delimiter='|') }}
{{ file('managed', 'grain', contents_grains='id') }}
{{ file('managed', 'wide', contents='a', encoding='utf-16') }}
{{ file('managed', 'vetted', contents='good', check_cmd='grep -q good', tmp_ext='.conf') }}
{{ file('managed', 'checked', contents='bad', check_cmd='sh -c "echo out; echo err >&2; exit 1"') }}
{{ file('managed', 'hashed', source=web ~ '/page', source_hash='sha256=' ~ served) }}
{{ file('managed', 'summed', source=web ~ '/other', source_hash=web ~ '/SUMS', mode=600) }}
{{ file('managed', 'named', source=web ~ '/page?v=1', source_hash=web ~ '/SUMS', source_hash_name='page') }}
{{ file('managed', 'unverified', source=web ~ '/page', skip_verify=True) }}
{{ file('managed', 'x-unhashed', source=web ~ '/page') }}
{{ file('managed', 'x-source', source='salt://no') }}
{{ file('managed', 'x-sources', source=['salt://no']) }}
{{ file('managed', 'x-local', source='/no') }}
{{ file('managed', 'x-user', contents='a', user='nosuch', group='nosuch') }}
{{ file('managed', 'x-parent/f', contents='a') }}
{{ file('managed', 'x-both', contents='a', source=plain) }}
{{ file('managed', 'x-pillar', contents_pillar='no') }}
{{ file('managed', 'x-empty', contents='', allow_empty=False) }}
{{ file('managed', 'a-dir', contents='a') }}

{{ file('directory', 'dirs/a/b/', user='daemon', mode=750, makedirs=True) }}
{{ file('directory', 'a-dir', group='bin', dir_mode='1777') }}
{{ file('directory', 'owned-tree', user='daemon', group='bin', dir_mode=750, file_mode=640, recurse=['user', 'group', 'mode']) }}
{{ file('directory', 'shallow', user='daemon', recurse=['user'], max_depth=1, children_only=True) }}
{{ file('directory', 'silent', mode=700, recurse=['mode', 'silent']) }}
{{ file('directory', 'was-file', force=True) }}
{{ file('directory', 'was-file2', backupname='/srv/t/was-file2.old') }}
{{ file('directory', 'blocked') }}
{{ file('directory', 'x-parent/d') }}
{{ file('directory', 'x-user', user='nosuch') }}
{{ file('directory', 'shared', recurse=['all']) }}
{{ file('managed', 'clean/managed', contents='a') }}
{{ file('directory', 'clean/kept') }}
{{ file('directory', 'clean', clean=True, exclude_pat='*.keep', require=[{'file': '/srv/t/clean/managed'}, {'file': 'directory clean/kept'}]) }}

{{ file('symlink', 'links/new', target='../new', makedirs=True, user='daemon', mode=700) }}
{{ file('symlink', 'wrong', target='/srv/t/new') }}
{{ file('symlink', 'owned', target='kept', group='bin') }}
{{ file('symlink', 'over-file', target='new', force=True) }}
{{ file('symlink', 'over-file2', target='new', force=True, backupname='over-file2.old') }}
{{ file('symlink', 'blocked', target='new') }}
{{ file('symlink', 'x-parent/l', target='new') }}
{{ file('symlink', 'x-user', target='new', user='nosuch') }}
{{ file('hardlink', 'hard', target='/srv/t/kept') }}
{{ file('hardlink', 'hard-forced', target='/srv/t/perms', force=True) }}
{{ file('hardlink', 'blocked', target='/srv/t/kept') }}

{{ file('recurse', 'copied', source=['salt://no', 'salt://tree/'], template='jinja', user='daemon', dir_mode=750, file_mode=640, maxdepth=1, keep_symlinks=True) }}
{{ file('recurse', 'synced', source='salt://tree', clean=True, include_pat='a.*', exclude_pat=['E@keep$']) }}
{{ file('recurse', 'both', source=['salt://over', 'salt://tree'], merge=True, exclude_pat='*.txt') }}
{{ file('recurse', 'x-source', source='salt://no') }}
{{ file('directory', 'copied', clean=True, require=[{'file': 'recurse copied'}]) }}

{{ file('absent', 'doomed') }}
{{ file('absent', 'doomed-dir') }}
{{ file('copy', 'copies/file', source='/srv/t/kept', user='daemon', mode=600, makedirs=True) }}
{{ file('copy', 'copied-dir', source='/srv/t/original', group='bin') }}
{{ file('copy', 'forced', source='/srv/t/kept', force=True, preserve=True) }}
{{ file('copy', 'x-source', source='/no') }}
{{ file('rename', 'moves/file', source='/srv/t/moved', makedirs=True) }}
{{ file('touch', 'touched/f', makedirs=True, mtime=1000) }}
{{ file('mknod', 'pipe', ntype='p', mode=640, user='daemon') }}
{{ file('exists', 'new') }}
{{ file('missing', 'new') }}
{{ file('tidied', 'tidy', age=30, age_size_only='age', time_comparison='mtime', matches=['.*[.]log']) }}
{{ file('serialize', 'data.yaml', dataset_pillar='key:data', mode=600) }}
{{ file('serialize', 'data.json', dataset_pillar='key:data', serializer='json', serializer_opts=[{'indent': 4}]) }}
{{ file('serialize', 'data.ini', dataset={'s': {'Key': 'a\nb'}}, formatter='configparser') }}
{{ file('serialize', 'merged.json', dataset={'m': {'y': 3, 'w': 4}}, serializer='json', merge_if_exists=True) }}

cached:
  file.cached:
    - name: {{ web }}/SUMS
    - skip_verify: True

not cached:
  file.not_cached:
    - name: {{ web }}/never

functions:
  file.serialize:
    - name: /srv/t/functions.yaml
    - dataset:
{%- for call in [
  ('find', ['/srv/t/original'], {}),
  ('find', ['/srv/t/orig*/'], {'type': 'f', 'print': 'name,size,type,mode,user'}),
  ('find', ['/srv/www'], {'mindepth': 1, 'maxdepth': 1, 'iname': 's*', 'size': '+1b', 'mtime': '-1d'}),
  ('get_mode', ['/srv/t/shared'], {}),
  ('get_group', ['/srv/t/shared'], {}),
  ('get_hash', ['/srv/www/page', 'md5'], {}),
  ('check_hash', ['/srv/www/page', 'sha256:' ~ served], {}),
  ('get_diff', ['/srv/www/page', '/srv/www/other'], {}),
  ('diskusage', ['/srv/www'], {}),
  ('readlink', ['/srv/t/original/link'], {'canonicalize': True}),
  ('path_exists_glob', ['/srv/w*/p?ge'], {}),
  ('user_to_uid', ['nosuch'], {}),
  ('gid_to_group', [1], {}),
  ('access', ['/srv/www/page', 'x'], {}),
] %}
        - {{ salt['file.' ~ call[0]](*call[1], **call[2]) | json }}
{%- endfor %}
