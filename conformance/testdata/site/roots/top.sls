base:
  '*':
    - motd
    - app
    - certificate
  'role:web':
    - match: grain
    - balancer
