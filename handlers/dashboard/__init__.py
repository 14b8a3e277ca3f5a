"""Read-only pages about the runs, rendered on the server. They run no script."""
