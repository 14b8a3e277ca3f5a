"""Judge changes to what runs the checks: CI, scripts, task files and the tools' settings."""
