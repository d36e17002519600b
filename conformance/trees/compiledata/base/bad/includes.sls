include:
  - missing
  - ....far
  - nowhere: short
  - qa: missing
  - short
short: test.succeed_with_changes
