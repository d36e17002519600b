word: secret
