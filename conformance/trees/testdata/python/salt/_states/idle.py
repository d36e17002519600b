def __virtual__():
    return False, "the tool is missing"


def anything():
    return 1
