"""Migrate the JSON header of format 2 to format 3. The arrays do not change."""

from typing import Any

_FAMILIES = {
    "amount": "amount",
    "two-valued": "binary",
    "count": "count",
    "ordinal": "ordinal",
    "nominal": "nominal",
    "time to event": "survival",
}
_FAMILY_KEYS = {"has an offset": "has_offset", "levels": "n_levels"}
# For each kind of record, its class and the keys that differ from their fields' names.
_RECORDS: dict[str, tuple[str, dict[str, str]]] = {
    "arguments": ("Options", {}),
    "variable": ("Variable", {"min": "low", "max": "high", "has two values": "is_binary"}),
    "curve": ("Spline", {"of": "variable", "removed slopes": "slopes"}),
    "evidence": ("Evidence", {"term": "label", "found in": "equation", "p": "p_value"}),
    "form": (
        "FunctionalForm",
        {
            "curves": "splines",
            "products": "interactions",
            "changing spreads": "heteroscedastic",
            "not added": "omitted",
        },
    ),
    "coding": ("ModelSpec", {"centered": "center", "means": "mean", "sds": "sd"}),
    "dominant row": ("DominantRow", {}),
    "dropped rows": ("DroppedRows", {"rows given": "n_given", "gaps": "missing_bits"}),
    "rows": (
        "Sample",
        {
            "coded values": "values",
            "sampling units": "units",
            "number of units": "n_units",
            "rows used": "n_obs",
            "rows given": "n_given",
            "clusters": "n_clusters",
            "effective size": "effective_size",
            "missing values": "missing_counts",
            "rows by arm": "arm_sizes",
            "dominant rows": "dominant_rows",
            "moments by unit": "pooled_moments",
            "cluster of each row": "clusters",
            "units by stratum": "stratum_sizes",
            "still to impute": "missing_mask",
            "dropped rows": "dropped",
        },
    ),
    "tuning": (
        "SearchTuning",
        {
            "edge penalty": "edge_penalty",
            "order margin": "order_margin",
            "common variance": "error_variance",
            "design effects": "design_effects",
            "best order": "order",
        },
    ),
    "plausible orders": (
        "PlausibleOrders",
        {"orders": "permutations", "may precede": "may_precede"},
    ),
    "equations": (
        "Coefficients",
        {"further parameters": "auxiliary", "error sds": "sd", "penalised": "penalized"},
    ),
    "reduced forms": (
        "ReducedForms",
        {
            "passed on, tied": "tied",
            "passed on, plausible": "plausible",
            "second moments": "second_moments",
        },
    ),
    "mediator systems": (
        "MediatorSystems",
        {
            "coefficients": "systems",
            "further parameters": "auxiliary",
            "passed on": "downstream_slopes",
        },
    ),
    "screen": (
        "ScreenSelection",
        {"mediators tested": "n_screened", "rows given": "n_given", "hidden factors": "factors"},
    ),
    "fits": (
        "ReplicateFits",
        {
            "equations": "coefficients",
            "learned orders": "order",
            "column means": "mean",
            "for effects": "estimator_state",
        },
    ),
    "marginal": ("Marginal", {}),
    "learned model": (
        "LearnedModel",
        {
            "arguments": "options",
            "coding": "spec",
            "equations": "coefficients",
            "column means": "mean",
            "at a profile": "is_set",
        },
    ),
}


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return a fit's header in format 3."""
    parts = {key: migrate_value(value) for key, value in header.items()}
    design = {
        "options": parts["arguments"],
        "spec": parts["coding"],
        "sample": parts["rows"],
        "control": parts["control"],
        "treated": parts["treated"],
        "is_default_contrast": parts["default contrast"],
    }
    return {
        "design": {"record": "Design", "fields": design},
        "tuning": parts["tuning"],
        "orders": parts["orders"],
        "point": parts["data"],
        "bootstrap": parts["bootstrap"],
        "selection": parts.get("screen"),
        "n_jobs": parts["threads"],
        "progress": parts["progress"],
    }


def migrate_value(value: Any) -> Any:
    """Return a JSON value of format 2 in format 3."""
    if isinstance(value, list):
        return list(map(migrate_value, value))
    if not (isinstance(value, dict) and "record" in value):
        return value
    entries = {key: migrate_value(item) for key, item in value.items()}
    kind = entries.pop("record")
    if kind in _FAMILIES:
        name = "unconstrained ordinal" if entries.pop("ordered", False) else _FAMILIES[kind]
        return {"family": name, "fields": _rename_keys(entries, _FAMILY_KEYS)}
    if kind == "coding":
        _mark_censoring_at_horizon(entries)
    name, new_keys = _RECORDS[kind]
    return {"record": name, "fields": _rename_keys(entries, new_keys)}


def _rename_keys(entries: dict[str, Any], new_keys: dict[str, str]) -> dict[str, Any]:
    return {new_keys.get(key, key): item for key, item in entries.items()}


def _mark_censoring_at_horizon(spec: dict[str, Any]) -> None:
    """Format 2 recorded non-proportional hazards in the form's evidence alone."""
    kinds = {evidence["fields"]["kind"] for evidence in spec["form"]["fields"]["evidence"]}
    for variable in spec["variables"]:
        family = variable["fields"]["family"]
        if family["family"] == "survival":
            family["fields"]["censors_at_horizon"] = "proportional hazards" in kinds
