"""Single-equation regression: fitting, robust covariance, score tests and stepwise selection."""
