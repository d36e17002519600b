base-one:
  test.succeed_with_changes
base-two:
  test.succeed_without_changes:
    - comment: as written
base-named:
  test.nop:
    - name: /etc/named
excluded-by-id:
  test.fail_without_changes
