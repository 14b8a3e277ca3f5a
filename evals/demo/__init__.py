"""The whole product against the simulator, on a small repository that ships with it."""
