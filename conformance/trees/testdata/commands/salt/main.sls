changes: test.succeed_with_changes
calm: test.nop

echo plain; echo error >&2: cmd.run
exit 3: cmd.run
{% for args in [
  "name: pwd, cwd: /srv/t", "name: pwd, cwd: /absent", "name: 'echo $A $B', env: [A: 1, B: two]",
  "name: 'echo $PATH | cut -d: -f1', prepend_path: /opt/bin", "name: 'echo $0', shell: /bin/sh",
  "name: id -un; touch /srv/t/theirs, runas: nobody", "name: id, runas: absent", "name: cat, stdin: fed",
  "name: exit 2, success_retcodes: [2]", "name: echo fine; exit 1, success_stdout: [fine]",
  "name: echo fine >&2; exit 1, success_stderr: [fine]", "name: echo hidden, hide_output: true, output_loglevel: quiet",
  "name: exec sleep 5, timeout: 0.1", "name: exec sleep 5, timeout: 0.1, ignore_timeout: true", "name: 'true', bg: true",
  "name: touch /srv/t/once, creates: /srv/t/once", "name: 'echo {{ grains.kernel }}', template: jinja",
  "name: 'echo; echo changed=yes comment=done extra=1', stateful: true", "name: echo changed=no, stateful: true",
  "name: echo no pairs, stateful: true", "name: 'echo [1]', stateful: true", "name: echo only >&2, stateful: true",
  "name: 'echo; echo changed=no', stateful: [test_name: 'echo; echo changed=yes']",
] %}
run-{{ loop.index }}: {cmd.run: [{{ args }}]}
{% endfor %}
json:
  cmd.run:
    - name: |
        echo '{"changed": true, "comment": "in JSON", "n": [1]}'
    - stateful: true

salt://show.sh: cmd.script
with-args: {cmd.script: [source: 'salt://show.sh', args: "a 'b c'", runas: nobody, cwd: /srv/t]}
args-in-name: {cmd.script: [name: show one two, source: 'salt://show.sh']}
rendered: {cmd.script: [source: 'salt://template.sh', template: jinja, defaults: {a: 1, b: 2}, context: {b: 3}, c: 4]}
stateful-script: {cmd.script: [source: 'salt://stateful.sh', args: 'yes', stateful: true]}
salt://absent.sh: cmd.script

{% for target in ['changes', 'calm'] %}
wait-{{ target }}: {cmd.wait: [name: echo woken, watch: [{{ target }}]]}
watch-{{ target }}: {cmd.watch: [name: echo heard, listen: [test: {{ target }}]]}
script-{{ target }}: {cmd.wait_script: [source: 'salt://show.sh', watch: [{{ target }}]]}
old-{{ target }}: {module.wait: [name: test.echo, text: woken, watch: [{{ target }}]]}
new-{{ target }}: {module.wait: [test.echo: [woken], watch: [{{ target }}]]}
{% endfor %}

test.ping: module.run
{% for args in [
  "name: test.arg, args: [1, two], kwargs: {k: v}", "name: test.echo", "name: test.false", "name: absent.function",
  "name: file.dirname, path: /a/b", "name: cmd.run_all, cmd: /bin/false", "name: test.arg, args: 1",
  "name: cmd.script_retcode, source: 'salt://show.sh'",
  "test.echo: [text: named]", "test.arg: [1, k: v]", "test.false: []", "test.echo: []", "absent.function: []",
  "cmd.run_all: [/bin/false]", "cmd.run: ['echo {{ 1 + 1 }}', template: jinja]",
] %}
module-{{ loop.index }}: {module.run: [{{ args }}]}
{% endfor %}
twice: {module.run: ['test.echo:1': [one], 'test.echo:2': [two]]}
