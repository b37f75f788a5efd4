"""A fit's estimates as labelled tables."""
