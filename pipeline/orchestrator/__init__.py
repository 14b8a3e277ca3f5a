"""Drive runs: the step that joins the rules to the stages, and the sweep that wakes it."""
