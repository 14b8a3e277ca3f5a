def shipping(subtotal, kilograms, express=False):
    """In cents."""
    return 500 + 100 * kilograms + (900 if express else 0)
