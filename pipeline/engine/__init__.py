"""The agent loop. It knows nothing of pull requests."""
