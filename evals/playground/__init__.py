"""`frankie simulator`: a simulated GitHub on which a person can try the real commands."""
