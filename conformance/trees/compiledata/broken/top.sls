broken: {'*': [missing]}
