"""Fits of all the equations of a learned graph, to the sample and to its replicates."""
