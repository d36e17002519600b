def weight():
    return 250
