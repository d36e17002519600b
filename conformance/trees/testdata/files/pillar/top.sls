base:
  "*": [main]
