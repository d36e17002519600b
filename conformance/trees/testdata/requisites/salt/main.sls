include: [late, base, unwanted]
exclude:
  - sls: unwanted
  - id: excluded-by-id
extend:
  base-two:
    test:
      - comment: extended
      - require: [changes]
  /etc/named:
    test:
      - order: 2

# Order
at-last: {test.nop: [order: last]}
at-first: {test.nop: [order: first]}
near-the-end: {test.nop: [order: -1]}
several:
  test.succeed_without_changes:
    - names:
      - zebra
      - apple: [comment: its own]
      - zebra

changes: test.succeed_with_changes
calm: test.succeed_without_changes
fails: test.fail_without_changes
fails-changing: test.fail_with_changes

# Every kind of requisite, against every kind of result
{% for kind in ['require', 'watch', 'onchanges', 'onfail', 'listen'] %}
{% for target in ['changes', 'calm', 'fails', 'fails-changing'] %}
{{ kind }}-{{ target }}: {test.nop: [{{ kind }}: [test: {{ target }}]]}
{% endfor %}
{% endfor %}
{% for kind in ['require_any', 'watch_any', 'onchanges_any', 'onfail_any', 'onfail_all', 'onfail', 'onchanges'] %}
{% for pair in [['changes', 'fails'], ['calm', 'fails'], ['calm', 'changes'], ['fails', 'onchanges-calm']] %}
{{ kind }}-{{ pair | join('-') }}: {test.nop: [{{ kind }}: {{ pair }}]}
{% endfor %}
{% endfor %}
{% for kind in ['require', 'watch', 'onchanges', 'onfail', 'listen'] %}
{{ kind }}-in-target: test.nop
{{ kind }}-in: {test.succeed_with_changes: [{{ kind }}_in: [test: {{ kind }}-in-target]]}
{% endfor %}
before-a-file: {test.nop: [require_in: [sls: late]]}
after-a-file: {test.nop: [watch: [sls: base]]}
by-glob: {test.nop: [onchanges: [test: 'base-o*']]}
by-name: {test.nop: [require: [test: apple, id: /etc/named]]}
failure-spreads: {test.nop: [require: [require-fails]]}
listens-to-nothing: {test.nop: [listen: [test: absent]]}

# prereq
stop: {cmd.run: [name: echo stop >> /srv/t/log, prereq: [cmd: deploy]]}
deploy: {cmd.run: [name: echo deploy >> /srv/t/log; touch /srv/t/deployed, creates: /srv/t/deployed]}
drain: {test.succeed_with_changes: [prereq: [cmd: stop]]}
guarded: {test.succeed_with_changes: [prereq_in: [test: guard]]}
guard: test.fail_without_changes
before-a-failure: {test.nop: [prereq: [test: doomed]]}
doomed: test.fail_without_changes

# use
lender: {test.succeed_without_changes: [comment: lent, use_in: [test: given]]}
given: test.succeed_without_changes
borrower: {test.succeed_without_changes: [use: [test: lender]]}
keeps-its-own: {test.succeed_without_changes: [comment: own, use: [test: lender]]}

# Conditions
{% for condition in [
  "onlyif: 'true'", "onlyif: ['true', 'false']", "unless: 'true'", "unless: ['true', 'false']",
  "onlyif: 'true', unless: 'true', creates: /absent", "creates: [/srv, /etc]", "creates: [/srv, /absent]",
  "unless: [{fun: file.directory_exists, path: /etc}]", "onlyif: [{fun: test.echo, args: ['']}]",
  "onlyif: [{fun: pillar.get, args: [app], get_return: debug}]", "unless: [{fun: test.arg, a: b, get_return: 'kwargs:a'}]",
  "onlyif: 'test $PWD$A = /etcb', cwd: /etc, env: {A: b}", "onlyif: 'test $PWD = /etc', cwd: /etc, cmd_opts_exclude: cwd",
  "unless: 'exit 3', success_retcodes: [3]", "onlyif: 'false', watch: [changes]",
  "check_cmd: 'false'", "check_cmd: ['true', 'true']", "no_log: true",
] %}
condition-{{ loop.index }}: {test.succeed_with_changes: [{{ condition | replace("env: {A: b}", "env: [A: b]") }}]}
{% endfor %}
as-nobody: {cmd.run: [name: id -un, runas: nobody, onlyif: 'test $(id -un) = nobody']}
masked: {cmd.run: [name: touch /srv/t/private, umask: '077']}
bad-umask: {test.nop: [umask: nine]}

retried:
  cmd.run:
    - name: echo >> /srv/t/tries; test $(wc -l < /srv/t/tries) -ge 3
    - retry: {attempts: 4, interval: 0}
retried-in-vain: {test.fail_without_changes: [retry: {interval: 0}]}

slots:
  test.succeed_without_changes:
    - name: __slot__:salt:test.echo('a b')
    - comment: __slot__:salt:test.arg(x, key="y, z").kwargs.key ~ "/more"
malformed-slot: {test.succeed_without_changes: [comment: '__slot__:salt:test.echo']}

in-parallel: {cmd.run: [name: echo beside, parallel: true]}
after-parallel: {test.nop: [onchanges: [in-parallel]]}

unknown-function: test.absent
unknown-module: absent.present
after-unknown: {test.nop: [require: [unknown-module]]}

configured: {test.configurable_test_state: [changes: false, result: false, comment: so, warnings: beware]}
notice: {test.show_notification: [text: hello]}
pillar-checked:
  test.check_pillar:
    - present: ['app:port', absent]
    - integer: 'app:name'
    - boolean: 'app:debug'
    - listing: 'app:hosts'
    - string: 'app:path'
    - dictionary: app
    - verbose: true

hard-failure: {test.fail_without_changes: [failhard: true, order: last]}
never-reached: {test.nop: [order: last]}
