"""The printed summary of a fit."""
