"""Tasks in the format of SWE-bench: making cases of them, and writing its predictions file."""
