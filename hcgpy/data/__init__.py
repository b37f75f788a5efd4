"""Frames, files, labels and missing-value codes become typed columns."""
