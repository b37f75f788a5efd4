"""The learned graph, as a table of edges."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hcgpy.diagnostics.edges import (
    compute_edge_stability,
    list_admissible_edges,
    map_terms_to_edges,
)
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.intervals import BoundedValues, Interval, make_unbounded
from hcgpy.inference.queries import Query, summarize_query
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array


def get_learned_edges(study: Study) -> Array:
    """(nodes, terms) bool: the admissible edges that were selected on the whole sample."""
    selected = map_terms_to_edges(study.design.spec, study.point.fits.selected[0])
    return selected & study.design.admissible_edges


def tabulate_edges(study: Study, interval: Interval) -> pd.DataFrame:
    """Tabulate every admissible edge: a row for each source column and target linear predictor."""
    spec, outcome = study.design.spec, study.design.spec.outcome_equation.index
    predictor, column = list_admissible_edges(study)
    node = spec.predictor_nodes[predictor]

    def iterate_weights(replicates: Replicates, span: slice) -> Iterator[BoundedValues]:
        weights = replicates.fits.coefficients.slopes[:, predictor[span], column[span]]
        yield make_unbounded(np.ascontiguousarray(weights.T)[:, None])

    def compute_inverse_df(span: slice) -> Array:
        """A mediator's slope in a later equation is treated as supported by all rows."""
        by_column = study.effective_df.compute_inverse_df(
            np.eye(spec.n_premediator + 1, spec.n_premediator)
        )
        sources = np.minimum(column[span], spec.n_premediator)
        values = by_column[sources, np.minimum(node[span], outcome)]
        return np.where(node[span] > outcome, 0.0, values)[:, None]

    query = Query(len(node), 1, iterate_weights, compute_inverse_df)
    numbers, table = summarize_query(study, query, interval), compute_edge_stability(study)
    table.insert(2, "weight", numbers["estimate"][:, 0])
    table.insert(3, "conf_low", numbers["conf_low"][:, 0])
    table.insert(4, "conf_high", numbers["conf_high"][:, 0])
    # An interaction's origin is the value of its first factor at which it is zero.
    origins = np.full(spec.n_columns, np.nan)
    origins[spec.interaction_columns[:, 0]] = spec.origin[spec.interaction_columns[:, 1]]
    return table.assign(origin=origins[column])
