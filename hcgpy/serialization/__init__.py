"""Saved fits and screens: the schema, the archive files, and migrations from older formats."""
