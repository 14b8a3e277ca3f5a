"""How a repository is set up and checked."""
