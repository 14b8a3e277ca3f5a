"""Run a repository's checks on a tree, and say what they show. Start at `verify_tree`."""
