tool-{{ saltenv }}: test.nop
