"""Fixtures of the inference tests."""

import pytest

import hcgpy


@pytest.fixture(scope="session")
def s3_fit():
    graph = hcgpy.scenario("S3")
    return hcgpy.fit(graph.simulate(500, seed=1), **graph.roles, seed=1, form="linear")
