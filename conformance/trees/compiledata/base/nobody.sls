base:
  nobody: [short]
