"""Read-only pages about the runs, rendered on the server."""
