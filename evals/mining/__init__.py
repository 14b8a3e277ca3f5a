"""Turn a repository's history into cases."""
