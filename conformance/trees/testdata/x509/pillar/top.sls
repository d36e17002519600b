base:
  '*': [policies]
