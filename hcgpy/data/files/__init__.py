"""Readers of data files for the command line. Each imports its format's library on use."""
