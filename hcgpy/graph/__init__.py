"""Graphs with known weights: constraints, do(X = x), closed-form effects and simulation."""
