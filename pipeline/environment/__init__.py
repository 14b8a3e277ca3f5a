"""The plan that a run works with, and getting a tree set up under it."""
