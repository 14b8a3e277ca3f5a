"""The far ends that Frankie's real clients talk to. It imports no product code."""
