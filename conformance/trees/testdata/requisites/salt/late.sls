late-one:
  test.nop
late-two:
  test.nop
