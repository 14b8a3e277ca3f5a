"""The stores."""

FORMAT = 1  # Of everything stored. A change to a stored record that old data cannot be read into needs a migration.
REDELIVERY_SECONDS = (
    8 * 86_400
)  # GitHub redelivers for three days, and Enterprise Server for seven.
