"""The report: one HTML page that holds a fit's findings, and no row of its data."""
