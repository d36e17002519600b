fails: test.fail_without_changes
makes-up:
  test.succeed_with_changes:
    - onfail:
      - test: fails
    - onfail_stop: false
