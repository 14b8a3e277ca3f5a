"""`frankie doctor`: try everything that Frankie depends on, and say how to mend what fails."""
