"""Multiple imputation from the analysis's own equations."""
