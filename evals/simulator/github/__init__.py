"""A stateful GitHub on real bare repositories."""
