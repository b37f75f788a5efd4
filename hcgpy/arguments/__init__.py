"""The validated arguments of `fit`, and the combinations of them that are refused."""
