def search(products, query):
    """Each product is a dict with a name, a code and the number in stock."""
    found = [product for product in products if query.lower() in product["name"].lower()]
    return [product for product in found if product["stock"] > 0]
