"""Replay merged changes through Frankie, with a scripted builder that applies each patch."""
