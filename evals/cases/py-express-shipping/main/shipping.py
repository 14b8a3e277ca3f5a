def shipping(subtotal, kilograms):
    """In cents."""
    return 0 if subtotal >= 5000 else 500 + 100 * kilograms
