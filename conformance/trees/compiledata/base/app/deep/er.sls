include: [variables]
deeper: test.nop
