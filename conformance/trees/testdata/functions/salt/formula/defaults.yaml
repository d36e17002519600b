pkg:
  name: thing
