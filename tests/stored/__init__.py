"""Stores written by each format, which every later version must open whole.

Never rewrite one that is released.
"""
