"""The summary, figures and report."""
