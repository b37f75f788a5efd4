"""Structure learning: from moments to a causal order of the mediators and a set of edges."""
