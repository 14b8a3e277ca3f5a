"""Read what a repository's CI, scripts and task runners run, without running them.

The profile and the guard share this reading, but not what they make of it: the profile may guess
at a command to run, while the guard fails closed.
"""
