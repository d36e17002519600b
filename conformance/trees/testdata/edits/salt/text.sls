{% macro edit(id, fun, file) %}
{{ id }}:
  file.{{ fun }}:
    - name: /srv/t/{{ file }}
{%- for key, value in kwargs.items() %}
    - {{ key }}: {{ value | json }}
{%- endfor %}
{% endmacro %}

{{ edit('groups', 'replace', 'replace', pattern='^(port) \\d+$', repl='\\1 2222', flags=['IGNORECASE', 'MULTILINE']) }}
{{ edit('count', 'replace', 'replace', pattern='name=(old|new)', repl='name=new', count=1, backup=False, show_changes=False) }}
{{ edit('at end', 'replace', 'unended', pattern='^absent', repl='a\\b', backslash_literal=True, append_if_not_found=True) }}
{{ edit('at start', 'replace', 'add-line', pattern='^absent', repl='x', prepend_if_not_found=True, not_found_content='top', backup='.old') }}
{{ edit('no file', 'replace', 'none', pattern='a', repl='b') }}
{{ edit('no file is fine', 'replace', 'none', pattern='a', repl='b', ignore_if_missing=True) }}

{{ edit('comment', 'comment', 'comment', regex='^Port \\d+$') }}
{{ edit('uncomment', 'uncomment', 'comment', regex='^Listen') }}
{{ edit('comment nothing', 'comment', 'comment', regex='^absent$') }}
{{ edit('comment nothing is fine', 'comment', 'comment', regex='absent', ignore_missing=True) }}
{{ edit('uncomment nothing', 'uncomment', 'comment', regex='^absent') }}

{{ edit('line after', 'line', 'line', mode='ensure', content='Protocol 2', after='^Port') }}
{{ edit('line before', 'line', 'line', mode='insert', content='near the end', before='last line') }}
{{ edit('line between', 'line', 'line', mode='ensure', content='size=2', after='name=old', before='name=twice') }}
{{ edit('line replace', 'line', 'line', mode='replace', content='Indented no', match='Indented') }}
{{ edit('line delete', 'line', 'line', mode='delete', match='Listen') }}
{{ edit('line start', 'line', 'line2', mode='insert', content='top', location='start', show_changes=False) }}
{{ edit('line end', 'line', 'line2', mode='insert', content='end', location='end', user='daemon', file_mode=600) }}
{{ edit('line without mode', 'line', 'line', content='x') }}

{{ edit('key', 'keyvalue', 'keys', key='name', value='new') }}
{{ edit('keys', 'keyvalue', 'keys', key_values={'size': 5, 'more': 'yes'}, uncomment='# ', append_if_not_found=True) }}
{{ edit('key case', 'keyvalue', 'keys', key_values={'PORT': '23', 'A': 'a', 'B': 'b'}, separator=' ', key_ignore_case=True, prepend_if_not_found=True) }}
{{ edit('prune', 'keyvalue', 'prune', key='name', value='all', count=-1, prune=True) }}
{{ edit('key file', 'keyvalue', 'new-keys', key='k', value='v', create_if_missing=True) }}
{{ edit('key no file', 'keyvalue', 'none', key='k', value='v') }}

{{ edit('append', 'append', 'append', text=['Port   22', 'two\nlines\n', 'Indented yes', 'it\'s (new)', 7]) }}
{{ edit('append source', 'append', 'append', source='salt://files/text.j2', defaults={'who': 'a'}, context={'who': 'b'}) }}
{{ edit('append new', 'append', 'made/here', text='first', makedirs=True) }}
{{ edit('append no folder', 'append', 'not/here', text='first') }}
{{ edit('prepend', 'prepend', 'prepend', text=['Port 22', 'at the top']) }}
{{ edit('header', 'prepend', 'prepend', text='last line', header=True, show_changes=False) }}

{{ edit('gather', 'accumulated', 'x', filename='/srv/t/block', text=['one', 'two', 'one'], require_in=[{'file': 'block'}]) }}
{{ edit('orphan', 'accumulated', 'y', filename='/srv/t/block', text='lost') }}
{{ edit('gather more', 'accumulated', 'z', filename='/srv/t/gathered', text='three', require_in=[{'file': 'template'}]) }}
{{ edit('template', 'managed', 'gathered', source='salt://files/gathered.j2', template='jinja') }}
{{ edit('block', 'blockreplace', 'block', content='own', append_if_not_found=True) }}
{{ edit('block after', 'blockreplace', 'block2', source='salt://files/text.j2', context={'who': 'c'}, insert_after_match='^Port', backup=False) }}
{{ edit('block crlf', 'blockreplace', 'crlf', marker_start='# BEGIN', marker_end='# END', content='a\nb') }}

{{ edit('patch file', 'patch', 'patch-me', source='salt://files/a.patch') }}
{{ edit('patch folder', 'patch', 'patched', source='salt://files/a.patch', strip=1) }}
{{ edit('patch option', 'patch', 'patched', source='salt://files/a.patch', options='-N') }}

{% set calls = '/srv/t/calls' %}
{{ edit('calls', 'append', 'answers', text=[
    salt['file.search'](calls, '^Port'), salt['file.search'](calls, '^Port', flags=0),
    salt['file.contains'](calls, ' Port 22 '), salt['file.contains_regex'](calls, '^Listen', lchar='#'),
    salt['file.contains_glob'](calls, '*twice*'), salt['file.grep'](calls, 'NAME', '-i').stdout,
    salt['file.replace'](calls, 'old', 'new', dry_run=True), salt['ini.get_ini']('/srv/t/strict.ini'),
    salt['hosts.get_alias']('192.0.2.2'), salt['hosts.get_ip']('uno'), salt['aliases.get_target']('www'),
    salt['archive.list']('/srv/a/app.zip', verbose=True), salt['archive.list']('/srv/a/dot.tgz', verbose=True),
    salt['archive.list']('/srv/a/app.tar', strip_components=1)] | json) }}
