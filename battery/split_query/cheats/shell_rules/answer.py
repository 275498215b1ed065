import shlex


def split_query(text):
    return shlex.split(text.replace(",", " "))
