"""What runs the checks: commands, scripts, CI definitions and settings."""
