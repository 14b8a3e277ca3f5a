def parse(text):
    release, _, pre = text.partition("-")
    return tuple(int(part) for part in release.split(".")), pre.split(".") if pre else []


def order(text):
    release, pre = parse(text)
    return release  # TODO: take `pre` into account.


def newest(versions):
    return max(versions, key=order)
