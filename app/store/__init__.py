"""The stores."""

# Of everything stored. A change that old data cannot be read into needs a step in `migrations.py`.
FORMAT = 2
# GitHub redelivers for three days, and Enterprise Server for seven.
REDELIVERY_SECONDS = 8 * 86_400
