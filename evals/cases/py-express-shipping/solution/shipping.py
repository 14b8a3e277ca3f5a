def shipping(subtotal, kilograms, express=False):
    """In cents."""
    standard = 0 if subtotal >= 5000 else 500 + 100 * kilograms
    return standard + (900 if express else 0)
