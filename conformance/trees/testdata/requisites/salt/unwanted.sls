unwanted:
  test.fail_without_changes:
    - require_in:
      - test: base-named
