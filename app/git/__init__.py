"""Git, through its plumbing commands. No name or path ever passes through a shell."""
