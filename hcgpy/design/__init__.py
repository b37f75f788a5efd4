"""From a data frame and arguments to checked, coded arrays."""
