"""Learn the functional form: the splines and interactions that the paper's equations omit."""
