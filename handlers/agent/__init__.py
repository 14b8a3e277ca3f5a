"""`frankie agent`: the engine alone, at a terminal."""
