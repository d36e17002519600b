extend:
  flat: text
undotted: text
twice:
  test.nop: []
  test.succeed_with_changes: []
