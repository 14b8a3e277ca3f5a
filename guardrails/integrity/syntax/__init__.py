"""Read six languages into one small vocabulary of terms."""
