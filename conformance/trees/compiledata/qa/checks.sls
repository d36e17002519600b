check-{{ saltenv }}: test.nop
