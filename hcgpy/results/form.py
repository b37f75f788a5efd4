"""The table of the terms that the learned functional form adds to the paper's equations."""

import pandas as pd

from hcgpy.design.build import apply_form
from hcgpy.design.design import Design
from hcgpy.functional_form.movement import ChangeInEstimate
from hcgpy.numerics.blas import limit_blas_threads

_COLUMNS = {"term": "str", "kind": "str", "equation": "str", "p_value": float, "movement": float}


@limit_blas_threads()
def tabulate_added_terms(design: Design) -> pd.DataFrame:
    """Tabulate the added terms in order of entry, with the change in the effects if each is removed."""
    form, rows = design.spec.form, []
    for borderline in form.borderline:
        form = form.remove_addition(borderline)
    movement = ChangeInEstimate(apply_form(design, form)) if form.evidence else None
    for added in form.evidence:
        assert movement is not None
        change = movement.compute_movement(form.remove_addition(added))
        rows.append((added.label, added.kind, added.equation, added.p_value, change))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
