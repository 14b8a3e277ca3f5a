"""What running a repository's checks shows. Only `workbench` reaches the world; the rest is pure."""
