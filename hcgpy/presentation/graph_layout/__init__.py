"""The layout of a causal graph, for figures and for the report. Lengths are in points."""
