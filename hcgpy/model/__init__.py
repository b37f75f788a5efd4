"""The model specification: variables, terms, equations, constraints and the model matrix."""
