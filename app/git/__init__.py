"""Git: Frankie's own bare clones, and the repository of a person at the command line."""
