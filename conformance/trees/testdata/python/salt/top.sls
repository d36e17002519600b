base:
  '*': [calls, states, script, rendered]
