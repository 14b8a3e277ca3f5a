def parse(text):
    release, _, pre = text.partition("-")
    return tuple(int(part) for part in release.split(".")), pre.split(".") if pre else []


def order(text):
    release, pre = parse(text)
    return release, not pre, [(0, int(part)) if part.isdigit() else (1, part) for part in pre]


def newest(versions):
    return max(versions, key=order)
