"""High-dimensional mediator screening, with a controlled false discovery rate."""
