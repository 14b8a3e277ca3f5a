"""Lambda's entry points: a module for each function, so that none imports what only another needs."""
