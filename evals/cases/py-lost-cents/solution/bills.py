def split(cents, weights):
    """Share an amount out in proportion to whole-number weights."""
    whole = sum(weights)
    if whole <= 0:
        raise ValueError("somebody has to pay")
    if cents < 0:
        return [-share for share in split(-cents, weights)]
    shares = [cents * weight // whole for weight in weights]
    losers = sorted(range(len(weights)), key=lambda index: -(cents * weights[index] % whole))
    for index in losers[: cents - sum(shares)]:
        shares[index] += 1
    return shares
