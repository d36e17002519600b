extra: test.nop
