def parse(text):
    return tuple(int(part) for part in text.split("."))


def newest(versions):
    return max(versions, key=parse)
