"""The sandbox: one executor, and the transports that bring it requests."""
