def split(cents, weights):
    """Share an amount out in proportion to whole-number weights."""
    whole = sum(weights)
    if whole <= 0:
        raise ValueError("somebody has to pay")
    return [round(cents * weight / whole) for weight in weights]
