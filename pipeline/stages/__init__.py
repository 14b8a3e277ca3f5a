"""One function for each kind of work. A stage returns facts, never the next stage."""
