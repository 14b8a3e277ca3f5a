"""The stores."""

FORMAT = 1  # Of everything stored. A change to a stored record that old data cannot be read into needs a migration.
