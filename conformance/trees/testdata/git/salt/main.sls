{% for target, args in [
  ("new", {}),
  ("tagged", {"rev": "v1", "branch": "release"}),
  ("wiped", {"rev": "dev", "force_clone": true}),
  ("full", {}),
  ("unknown", {"rev": "nothing"}),
  ("behind", {"rev": "main"}),
  ("dirty", {"rev": "main"}),
  ("discarded", {"rev": "main", "force_reset": "remote-changes"}),
  ("strayed", {"rev": "main"}),
  ("reset", {"force_reset": true}),
  ("switched", {"rev": "dev", "branch": "dev"}),
  ("held", {"update_head": false}),
] %}
{{ target }}:
  git.latest:
    - name: /srv/t/origin
    - target: /srv/t/{{ target }}
{%- for key, value in args.items() %}
    - {{ key }}: {{ value }}
{%- endfor %}
{% endfor %}

cloned:
  git.cloned: [name: /srv/t/origin, target: /srv/t/cloned, branch: dev]
detached:
  git.detached: [name: /srv/t/origin, target: /srv/t/detached, rev: dev]
/srv/t/empty.git:
  git.present
brine.several:
  git.config_set: [multivar: [a, b], repo: /srv/t/origin]
core.logallrefupdates:
  git.config_set: [value: true, repo: /srv/t/origin]
brine.none:
  git.config_unset: [repo: /srv/t/origin]

summary:
  cmd.run:
    - name: for d in */.git; do git -C "${d%/*}" status -sb; git -C "${d%/*}" show-ref --head; done
    - cwd: /srv/t
