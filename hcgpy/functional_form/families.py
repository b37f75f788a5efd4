"""Test what a family assumes beyond its mean, such as proportional hazards or proportional odds."""

from collections.abc import Iterator

import numpy as np

from hcgpy.design.design import Design
from hcgpy.model.terms import Evidence
from hcgpy.regression.equation import fit_equation
from hcgpy.regression.sandwich import Clusters


def test_family_assumptions(design: Design) -> Iterator[Evidence]:
    """Yield the strongest evidence against each equation's assumption, Bonferroni-adjusted.

    The design's rows must be complete.
    """
    spec, sample = design.spec, design.sample
    clusters = Clusters(sample.units) if sample.n_clusters else None
    for equation in spec.equations:
        family = equation.family
        if family.assumption is None:
            continue
        stop = equation.column if equation.role == "outcome" else spec.n_premediator
        likelihood = family.build_likelihood(design.data.get_response(equation))
        design_matrix = design.data.standardized[:, [*range(stop), -1]]
        fitted = fit_equation(likelihood, design_matrix, sample.weights, clusters)
        # Only the columns that the treatment changes can bias its effects much.
        tested = np.flatnonzero(np.isin(spec.roles[:stop], ["treatment", "mediator"]))
        p_values = family.test_assumption(fitted, tested)
        yield Evidence(
            family.assumption,
            [spec.terms[spec.column_terms[tested[p_values.argmin()]]].name],
            family.describe_relaxation(equation.name),
            equation.name,
            min(float(p_values.min()) * len(tested), 1.0),
        )
