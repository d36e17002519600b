qa:
  '*':
    - checks
dev:
  tree:
    - extra
