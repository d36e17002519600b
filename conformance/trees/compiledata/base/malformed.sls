base:
  '*': short
  tree:
    - short
    - ''
