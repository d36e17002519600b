colon:
  test.nop:
functionless:
  test:
    - name: x
