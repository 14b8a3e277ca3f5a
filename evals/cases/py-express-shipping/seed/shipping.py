def shipping(subtotal, kilograms):
    """In cents."""
    return 500 + 100 * kilograms
