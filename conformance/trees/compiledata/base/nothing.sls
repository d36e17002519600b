base:
  '*': [empty]
