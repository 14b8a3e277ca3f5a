"""What the tests are: which would run, with which cases, asserting what."""
