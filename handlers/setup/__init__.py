"""`frankie setup`: register the App through GitHub's manifest flow."""
