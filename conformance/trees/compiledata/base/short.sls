short: test.nop
