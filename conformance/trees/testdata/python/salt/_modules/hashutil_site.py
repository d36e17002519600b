__virtualname__ = "hashutil"


def __virtual__():
    return __virtualname__


def rot(text):
    return text[1:] + text[0]
