"""Conditional average treatment effects (CATE): prediction, calibration, subgroups and policies."""
