"""Lambda's entry points: one module a function, so that each imports only what it needs."""
