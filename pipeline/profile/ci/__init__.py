"""What a repository's CI runs for a pull request."""
