include:
  - .config
  - dev: tools
  - parts.*

app:
  test.succeed_with_changes:
    - require:
      - test: config
    - watch_in:
      - test: part-a

app-names:
  test:
    - nop
    - names: [one, two]

app-first:
  test.nop:
    - order: 1

two-modules:
  test.nop: []
  cmd:
    - wait
    - name: 'true'
