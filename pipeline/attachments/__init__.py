"""The pictures and pages that people refer to, and the pictures that a receipt shows."""
