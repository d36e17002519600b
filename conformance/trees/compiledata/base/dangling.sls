extend:
  absent:
    test.nop: []
