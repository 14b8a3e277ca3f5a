"""Figures on how runs went, worked out from the audit log."""
