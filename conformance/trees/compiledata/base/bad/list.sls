[a, list]
