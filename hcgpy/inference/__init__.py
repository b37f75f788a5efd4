"""The bootstrap, and the confidence intervals, tests and sensitivity analyses based on it."""
