"""What each `frankie eval` command does, once its options are read."""
