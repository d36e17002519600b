packages:
  pip.installed:
    - pkgs: ["tiny.one>=1,<2", two]
    - bin_env: /srv/t/env
two=1.0:
  pip.installed:
    - bin_env: /srv/t/env
elsewhere:
  pip.removed:
    - bin_env: /srv/t/nothing
/srv/t/env:
  virtualenv.managed
