"""All that the product may do to the world."""
