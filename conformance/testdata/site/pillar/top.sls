base:
  '*':
    - common
    - secret
