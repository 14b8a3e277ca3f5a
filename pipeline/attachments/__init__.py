"""The pictures and pages that people refer to in a spec or a comment."""
