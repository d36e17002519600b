include: [app]
exclude:
  - id: deeper
  - sls: parts.b
extend:
  config:
    test.succeed_without_changes:
      - comment: extended
      - require:
        - test: short
