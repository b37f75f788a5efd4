"""The example in the docstring of `fit`."""

import doctest

import hcgpy


def test_fit_docstring_example_runs():
    assert doctest.testmod(hcgpy.api) == (0, 4)
