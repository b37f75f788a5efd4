"""Numerical routines that do not depend on the causal model: JIT, sweeps, moments, threads."""
