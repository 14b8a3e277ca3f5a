"""GitHub, behind the pull-request port."""
