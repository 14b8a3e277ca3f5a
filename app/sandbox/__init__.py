"""The sandbox: one executor, and the carriers of its requests."""
