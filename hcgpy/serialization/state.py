"""A study as plain data: one JSON text and named arrays. Files, pickle and R all hold this state."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hcgpy.errors import InputError
from hcgpy.estimators import select_estimator
from hcgpy.fitting.replicates import Replicates
from hcgpy.inference.study import Study
from hcgpy.numerics.arrays import Array, map_arrays
from hcgpy.serialization import format_1, format_2
from hcgpy.serialization.checks import check_design, require_consistency
from hcgpy.serialization.records import decode_value, encode_value
from hcgpy.version import __version__

FORMAT = 3

type State = dict[str, Array]


def pack_state(parts: Mapping[str, Any]) -> State:
    """Return named arrays, of which `header` holds the UTF-8 of a JSON text with all the rest."""
    arrays: State = {}
    header = {key: encode_value(part, arrays, key) for key, part in parts.items()}
    text = json.dumps({"format": FORMAT, "hcgpy": __version__} | header)
    return {"header": np.frombuffer(text.encode(), np.uint8), **arrays}


def read_header(state: Mapping[str, Array]) -> dict[str, Any]:
    """Return a state's header, unless its format is newer than this release's."""
    header = json.loads(state["header"].tobytes())
    if header["format"] > FORMAT:
        raise InputError(
            f"This file was saved by hcgpy {header['hcgpy']} in format {header['format']}, which is "
            f"newer than the format {FORMAT} of hcgpy {__version__}.",
            "Upgrade the package to open it.",
        )
    return header


def to_state(study: Study) -> State:
    """Return a study as plain data."""
    return pack_state(
        {
            "design": study.design,
            "tuning": study.tuning,
            "orders": study.orders,
            "point": study.point.fits,
            "bootstrap": study.bootstrap.fits,
            "selection": study.selection,
            "n_jobs": study.estimator.n_jobs,
            "progress": study.estimator.progress,
        }
    )


def from_state(state: Mapping[str, Array]) -> Study:
    """Return the study that `to_state` described, in this release or an earlier one."""
    header = read_header(state)
    if header["format"] == 1:
        return format_1.read_format_1(header | dict(state))
    if header["format"] == 2:
        header = format_2.migrate_header(header)
    parts = {key: decode_value(value, state) for key, value in header.items()}
    design = parts["design"]
    study = Study(
        tuning=parts["tuning"],
        estimator=select_estimator(design)(
            design, parts["orders"], parts["n_jobs"], parts["progress"]
        ),
        point=Replicates(design, design.original, parts["point"]),
        bootstrap=Replicates(design, design.bootstrap, parts["bootstrap"]),
        selection=parts["selection"],
    )
    check_design(design, study.tuning)
    _check_fits(study)
    return study


def to_json(record: Any) -> str:
    """Return a small record as JSON text that includes its arrays."""
    arrays: State = {}
    encoded = encode_value(record, arrays, "model")
    lists = {name: array.tolist() for name, array in arrays.items()}
    return json.dumps({"format": FORMAT, "model": encoded, "arrays": lists})


def from_json(text: str) -> Any:
    """Return the record that `to_json` described. Text of format 2 does not state its format."""
    content = json.loads(text)
    encoded = content["model"] if "format" in content else format_2.migrate_value(content["model"])
    return decode_value(
        encoded, {name: np.array(values) for name, values in content["arrays"].items()}
    )


def _check_fits(study: Study) -> None:
    spec, orders, s = study.design.spec, study.orders, len(study.tuning.order)
    require_consistency((np.sort(orders.permutations, axis=1) == np.arange(s)).all())
    require_consistency(orders.slots.shape[0] == s)
    require_consistency(((orders.slots >= 0) & (orders.slots < len(orders.permutations))).all())
    slopes = study.point.fits.coefficients.slopes
    require_consistency(slopes.shape[1:] == (len(spec.predictor_nodes), spec.n_columns))
    if (selection := study.selection) is not None:
        require_consistency(
            selection.deviations.shape == (len(study.bootstrap), len(selection.margins))
        )
        require_consistency(selection.statistics.shape == selection.margins.shape)

    def check_shapes(point: Array, bootstrap: Array) -> None:
        require_consistency(len(point) == len(study.point.scheme))
        require_consistency(bootstrap.shape == (len(study.bootstrap.scheme), *point.shape[1:]))

    map_arrays(check_shapes, study.point.fits, study.bootstrap.fits)
