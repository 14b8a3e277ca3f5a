"""A Messages API that keeps the real one's rules, and takes its replies from a script or relay."""
