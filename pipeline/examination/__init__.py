"""Tests that a model writes from the spec without seeing the change, and how they are judged."""
