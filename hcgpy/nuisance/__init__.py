"""Nuisance models: the propensity model, and cross-fitting."""
