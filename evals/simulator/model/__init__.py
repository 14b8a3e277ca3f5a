"""A Messages API that enforces the real one's rules, and takes its replies from a script or a relay."""
