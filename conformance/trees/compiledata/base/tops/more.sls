base:
  tree:
    - match: glob
    - comments
