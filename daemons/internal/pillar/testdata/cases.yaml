# Pillar trees, each compiled for the minion web1. Files under base/ and dev/ are
# those environments. Each folder git/REPO/BRANCH is committed to $DIR/REPO.git.
# $CIPHER is the text s3cret, encrypted, on one line, and $BLOCK is the same
# indented. recorded.tsv has Python Salt's results.
empty: {}
matchers:
  config: {nodegroups: {webs: 'web* and G@os:Debian', dbs: 'L@db1,db2', listed: [web1, web2]}}
  files:
    base/top.sls: |
      base:
        '*': [a]
        'db*': [never]
        'G@roles:web and not db*': [b]
        'os:Deb*': [{match: grain}, c]
        'os:(Red|Deb).*': [{match: grain_pcre}, d]
        'web\d': [{match: pcre}, e]
        'db1,web1': [{match: list}, f]
        '10.0.0.0/8': [{match: ipcidr}, g]
        '192.168.0.0/16': [{match: ipcidr}, never]
        webs: [{match: nodegroup}, h]
        dbs: [{match: nodegroup}, never]
        nosuch: [{match: nodegroup}, never]
        'N@listed': [i]
        'web1 and': [never]
        'I@a:1': [never]
        'w?b1': [{match: glob}, j, a]
    base/a.sls: 'a: 1'
    base/b.sls: 'b: 1'
    base/c.sls: 'c: 1'
    base/d.sls: 'd: 1'
    base/e.sls: 'e: 1'
    base/f.sls: 'f: 1'
    base/g.sls: 'g: 1'
    base/h.sls: 'h: 1'
    base/i.sls: 'i: 1'
    base/j.sls: 'j: 1'
order and ignore_missing:
  files:
    base/top.sls: |
      base:
        '*': [{order: 3}, a]
        'w*': [{order: '2'}, b, gone, {ignore_missing: true}]
        'we*': [c, lost]
        'web*': [{order: soon}, d]
    base/a.sls: '{a: 1, last: a}'
    base/b.sls: '{b: 1, last: b}'
    base/c.sls: '{c: 1, last: c}'
    base/d.sls: '{d: 1, last: d}'
top include:
  files:
    base/top.sls: '{include: [more, absent, more], base: {"*": [a], "w*": [b]}}'
    base/more/init.sls: '{include: [deeper], base: {"*": [c]}}'
    base/deeper.sls: 'base: {web1: [a]}'
    base/a.sls: 'a: 1'
    base/b.sls: 'b: 1'
    base/c.sls: 'c: 1'
state_top:
  config: {state_top: tops/main.sls}
  files: {base/tops/main.sls: 'base: {"*": [a]}', base/a.sls: 'a: 1'}
environments:
  files: &envs
    base/top.sls: '{base: {"*": [a]}, dev: {"w*": [b]}}'
    base/a.sls: '{from: base, base: "{{ saltenv }}"}'
    dev/top.sls: '{{ saltenv }}: {"*": [a]}'
    dev/a.sls: '{from: dev, dev: "{{ saltenv }} {{ opts.saltenv }} {{ opts.pillarenv }}"}'
    dev/b.sls: 'b: 1'
pillarenv: {files: *envs, pillarenv: dev}
pillarenv of the master: {files: *envs, config: {pillarenv: base}}
unknown pillarenv: {files: *envs, pillarenv: qa}
saltenv alone: {files: *envs, saltenv: dev}
pillarenv_from_saltenv: {files: *envs, saltenv: dev, config: {pillarenv_from_saltenv: true}}
env_order: {files: *envs, config: {env_order: [dev, base]}}
strategy none: {files: *envs, saltenv: dev, config: {pillar_source_merging_strategy: none}}
dynamic roots: {files: *envs, pillarenv: dev, config: {pillar_roots: {__env__: [$DIR/__env__]}}}
dynamic roots for base: {files: *envs, config: {pillar_roots: {__env__: [$DIR/__env__]}}}
dynamic roots lose: {files: *envs, pillarenv: dev, config: {pillar_roots: {__env__: [$DIR/base], dev: [$DIR/dev]}}}
two roots: {files: *envs, config: {pillar_roots: {base: [$DIR/nowhere, $DIR/dev, $DIR/base]}}}
globs:
  files:
    base/top.sls: 'base: {"*": ["users.*", "h?st", "none.*", "*.web1", "sub/x"]}'
    base/users/init.sls: 'init: 1'
    base/users/b.sls: '{b: 1, last: b}'
    base/users/a/init.sls: '{a: "{{ sls }}", last: a}'
    base/users/a/deep.sls: 'deep: 1'
    base/users/old/c.sls: 'c: 1'
    base/users/readme.txt: 'not: sls'
    base/host.sls: 'host: file'
    base/host/init.sls: 'host: folder'
    base/ids/web1.sls: 'id: 1'
    base/sub/x.sls: 'x: 1'
includes:
  files: &includes
    base/top.sls: 'base: {"*": [app, app.leaf]}'
    base/app/init.sls: |
      include:
        - .conf
        - lib.*
        - vars: {defaults: {colour: red}, key: "deep:er"}
        - after
        - shared: {key: again}
      who: app
      list: [app]
    base/app/conf.sls: '{include: [.sibling, shared], who: conf, conf: 1, list: [conf]}'
    base/app/sibling.sls: '{who: sibling, sibling: 1}'
    base/app/leaf.sls: '{include: [app/sibling], leaf: 1}'
    base/conf.sls: 'top_level_conf: 1'
    base/lib/one.sls: '{one: 1, who: one}'
    base/lib/two.sls: '{include: [inner], two: 2, who: two}'
    base/inner.sls: '{inner: 1, two: inner}'
    base/vars.sls: 'colour: {{ colour }}'
    base/after.sls: 'after: {{ colour | default("none") }}'
    base/shared.sls: '{include: [inner], shared: 1}'
includes override: {files: *includes, config: {pillar_includes_override_sls: true}}
includes with lists merged: {files: *includes, config: {pillar_merge_lists: true}}
include cycle:
  files:
    base/top.sls: 'base: {"*": [a]}'
    base/a.sls: '{include: [b, a], a: 1, who: a}'
    base/b.sls: '{include: [a], b: 1, who: b}'
recurse:
  override: {m: {z: 9, l: [9]}}
  files: &merging
    base/top.sls: 'base: {"*": [a, b]}'
    base/a.sls: '{m: {x: 1, l: [1, 2], n: {p: 1}}, s: {a: 1}, only: a, 1: int}'
    base/b.sls: '{m: {y: 2, l: [2, 3], n: {q: 2}}, s: ~}'
merge lists: {files: *merging, override: {m: {l: [9]}}, config: {pillar_merge_lists: true}}
overwrite: {files: *merging, config: {pillar_source_merging_strategy: overwrite}}
aggregate: {files: *merging, config: {pillar_source_merging_strategy: aggregate}}
templates:
  override: {given: 1}
  config: {site: {name: lab}}
  files:
    base/top.sls: |
      base:
        '*':
          - first
          - os.{{ grains.os | lower }}
    base/first.sls: 'first: 1'
    base/os/map.jinja: '{% set pkg = salt["grains.filter_by"]({"Debian": "apache2"}, grain="os") %}'
    base/os/data.yaml: 'port: 80'
    base/os/debian.sls: |
      {% from "os/map.jinja" import pkg with context %}
      {% import_yaml "./data.yaml" as data %}
      pkg: {{ pkg }}
      port: {{ data.port }}
      where: [{{ sls }}, {{ slspath }}, {{ tpldir }}, {{ tplfile }}]
      id: [{{ grains.id }}, {{ opts.id }}, {{ salt['grains.get']('id') }}]
      seen: [{{ pillar | length }}, {{ salt['pillar.get']('first', 'no') }}]
      config: {{ salt['config.get']('site:name') }}
      ran: {{ salt['cmd.run']('echo hello') }}
      match: {{ salt['match.grain']('os:Debian') }}
slsutil.renderer:
  files:
    base/top.sls: 'base: {"*": {{ salt["slsutil.renderer"]("$DIR/ids/" ~ grains.id).roles }} }'
    ids/web1: 'roles: [{{ grains.roles[0] }}]'
    base/web.sls: |
      text: {{ salt["slsutil.renderer"](string="{{ n }} {{ grains.os }}", default_renderer="jinja", n=2) }}
shebangs:
  files:
    base/top.sls: 'base: {"*": [j, y, blank, comment]}'
    base/j.sls: "#!jinja|json\n{\"j\": {{ 1 + 1 }}}"
    base/y.sls: "#!yaml\ny: '{{ kept }}'"
    base/blank.sls: "\n"
    base/comment.sls: "# nothing\n"
jinja settings:
  config: {allow_undefined: true, jinja_sls_env: {line_statement_prefix: '%'}}
  files: {base/top.sls: 'base: {"*": [a]}', base/a.sls: "% if true\na: x{{ nothing }}\n% endif\n"}
broken files:
  files: &broken
    base/top.sls: '{base: {"*": [jinja, yaml, list, twice, inc, notlist, good, missing]}, qa: {"*": [a]}}'
    base/jinja.sls: 'a: {{ nothing }}'
    base/yaml.sls: 'a: [1'
    base/list.sls: '[1]'
    base/twice.sls: "a: 1\na: 2"
    base/inc.sls: '{include: [absent, .gone, jinja], inc: 1}'
    base/notlist.sls: '{include: good, notlist: 1}'
    base/good.sls: 'good: 1'
broken files with causes: {files: *broken, config: {pillar_safe_render_error: false}}
broken file of another minion:
  files: {base/top.sls: 'base: {"*": [a], db1: [b, missing]}', base/a.sls: 'a: 1', base/b.sls: '{{'}
raise on missing:
  config: {pillar_raise_on_missing: true}
  files: {base/top.sls: 'base: {"*": [a]}', base/a.sls: 'a: {{ salt["pillar.get"]("none") }}'}
broken top: {files: {base/top.sls: '{% if %}'}}
broken included top: {files: {base/top.sls: '{include: [t], base: {"*": [a]}}', base/t.sls: '{{', base/a.sls: 'a: 1'}}
top without targets: {files: {base/top.sls: 'base:'}}
top without files: {files: {base/top.sls: 'base: {"*": [a], db1: }', base/a.sls: 'a: 1'}}
gpg:
  config: {decrypt_pillar: ['deep:secrets', {'one': gpg}, absent]}
  files:
    base/top.sls: 'base: {"*": [a, b, c]}'
    base/c.sls: "#!gpg|yaml\nc: |\n  $BLOCK\n"
    base/a.sls: "#!jinja|yaml|gpg\na: [\"$CIPHER\", plain]"
    base/b.sls: '{deep: {secrets: {k: "$CIPHER"}}, one: "$CIPHER"}'
gpg fails:
  config: {decrypt_pillar: [b]}
  files:
    base/top.sls: 'base: {"*": [a, b]}'
    base/a.sls: "#!yaml|gpg\na: -----BEGIN PGP MESSAGE----- x -----END PGP MESSAGE-----"
    base/b.sls: 'b: -----BEGIN PGP MESSAGE----- x -----END PGP MESSAGE-----'
commands:
  override: {who: override}
  config:
    ext_pillar:
      - cmd_yaml: 'cat $DIR/%s.yaml | tr X Y'
      - cmd_json: 'cat "$DIR/%s.json"'
      - cmd_yaml: 'true'
  files: &commands
    base/top.sls: 'base: {"*": [a], "I@role:db": [db]}'
    base/a.sls: '{m: {a: 1, from: file}, who: file, saw: {{ pillar.get("role", "nothing") }} }'
    base/db.sls: 'db: 1'
    web1.yaml: '{m: {X: 1, from: yaml}, role: db, who: yaml}'
    web1.json: '{"m": {"json": true}}'
ext_pillar_first:
  files: *commands
  override: {who: override}
  config: {ext_pillar_first: true, ext_pillar: [cmd_yaml: 'cat $DIR/%s.yaml']}
excluded:
  files: *commands
  config: {exclude_ext_pillar: [cmd_yaml], ext_pillar: [cmd_yaml: 'cat $DIR/%s.yaml', cmd_json: 'cat $DIR/%s.json']}
on demand:
  ext: {cmd_json: 'echo {\"asked\":1}'}
  config: {on_demand_ext_pillar: [cmd_json]}
extra data:
  extra: {a: {b: 1, c: 2}, d: 3, e: 4}
  config: {ext_pillar: [extra_minion_data_in_pillar: {include: ['a:b', d, none]}]}
all extra data:
  extra: {a: 1}
  config: {ext_pillar: [extra_minion_data_in_pillar: {include: '*'}]}
file_tree:
  config: {nodegroups: {webs: 'web*', dbs: 'db*'}, ext_pillar: [file_tree: {root_dir: $DIR/tree, keep_newline: ['*.pem']}]}
  files:
    tree/hosts/web1/certs/a.pem: "pem\n"
    tree/hosts/web1/certs/b: "two\n\n"
    tree/hosts/db1/other: x
    tree/nodegroups/webs/certs/b: group
    tree/nodegroups/dbs/other: x
file_tree with templates:
  pillarenv: base
  config: {ext_pillar: [file_tree: {root_dir: tree, template: true, render_default: jinja|yaml}]}
  files:
    base/top.sls: 'base: {"*": [a]}'
    base/a.sls: 'a: 1'
    base/tree/hosts/web1/t: 'saw: [{{ grains.os }}, {{ pillar.get("a") }}]'
git:
  config: {ext_pillar: [git: ['master file://$DIR/one.git', 'dev file://$DIR/one.git']]}
  files: &git
    base/top.sls: 'base: {"*": [a]}'
    base/a.sls: '{who: roots, roots: 1}'
    git/one/master/top.sls: 'base: {"*": [a, "g.*"]}'
    git/one/master/a.sls: '{who: master, master: "{{ saltenv }}", saw: {{ pillar.get("roots") }} }'
    git/one/master/g/x.sls: '{% import_yaml "g/data.yaml" as d %}x: {{ d }}'
    git/one/master/g/data.yaml: '7'
    git/one/master/sub/top.sls: '{{ saltenv }}: {"*": [s, "lib.*", lent]}'
    git/one/master/sub/s.sls: 's: "{{ saltenv }}"'
    git/one/dev/top.sls: '{{ saltenv }}: {"*": [a]}'
    git/one/dev/a.sls: '{who: dev, dev: "{{ saltenv }}"}'
    git/two/master/m.sls: 'mounted: 1'
    git/two/master/files/lent.sls: 'lent: 1'
git with a pillarenv: {files: *git, pillarenv: dev, config: {ext_pillar: [git: ['master file://$DIR/one.git', 'dev file://$DIR/one.git']]}}
git with pillarenv_from_saltenv:
  files: *git
  config: {pillarenv_from_saltenv: true, ext_pillar: [git: ['master file://$DIR/one.git', 'dev file://$DIR/one.git']]}
git first: {files: *git, config: {ext_pillar_first: true, ext_pillar: [git: ['file://$DIR/one.git']]}}
git env: {files: *git, config: {ext_pillar: [git: ['dev file://$DIR/one.git': [env: prod]]]}}
git base: {files: *git, config: {git_pillar_base: dev, git_pillar_branch: dev, ext_pillar: [git: ['file://$DIR/one.git']]}}
git root and mountpoint:
  files: *git
  config:
    ext_pillar: &mounted
      - git:
          - master file://$DIR/one.git: [root: sub]
          - master file://$DIR/two.git: [mountpoint: salt://lib/]
          - file://$DIR/two.git: [root: files]
git without includes: {files: *git, config: {git_pillar_includes: false, ext_pillar: *mounted}}
git dynamic: {files: *git, pillarenv: dev, config: &dynamic {ext_pillar: [git: ['__env__ file://$DIR/one.git']]}}
git dynamic by saltenv: {files: *git, saltenv: dev, config: *dynamic}
git dynamic for base: {files: *git, config: *dynamic}
git dynamic without the branch: {files: *git, pillarenv: qa, config: *dynamic}
git fallback: {files: *git, pillarenv: qa, config: {ext_pillar: [git: ['__env__ file://$DIR/one.git': [fallback: dev]]]}}
git all_saltenvs: {files: *git, pillarenv: qa, config: {ext_pillar: [git: ['__env__ file://$DIR/one.git': [all_saltenvs: dev]]]}}
git for any env: {files: *git, pillarenv: qa, config: {ext_pillar: [git: ['dev file://$DIR/one.git': [env: __env__]]]}}
git broken:
  config: {ext_pillar: [git: ['master file://$DIR/one.git']]}
  files: {git/one/master/top.sls: 'base: {"*": [a, b, c]}', git/one/master/a.sls: '{{', git/one/master/b.sls: 'b: 1'}
