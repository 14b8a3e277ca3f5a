"""`frankie doctor`: try everything that Frankie depends on, and say how to fix what fails."""
