dev:
  '*':
    - extra
    - tools
base:
  '*':
    - short
