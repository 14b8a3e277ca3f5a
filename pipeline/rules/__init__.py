"""The only owner of state changes: `absorb`, `decide` and `record`, all pure."""
