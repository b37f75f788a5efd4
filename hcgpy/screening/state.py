"""A screen's findings as plain data, which files, pickle and R all hold."""

from collections.abc import Mapping
from dataclasses import fields

from hcgpy.data.value_labels import to_plain_label
from hcgpy.numerics.arrays import Array
from hcgpy.screening.findings import Findings
from hcgpy.serialization.checks import require_consistency
from hcgpy.serialization.records import decode_value
from hcgpy.serialization.state import State, pack_state, read_header
from hcgpy.serialization.tables import SavedTable

SCREEN_KIND = "screen"  # the header's `kind`, which a fit lacks


def pack_findings(findings: Findings) -> State:
    """Return the findings as plain data."""
    arguments = dict(findings.arguments)
    if arguments["control"] is not None:
        arguments["control"] = to_plain_label(arguments["control"])
    table, data = map(SavedTable.from_frame, (findings.table, findings.data))
    parts = vars(findings) | {"arguments": arguments, "table": table, "data": data}
    return pack_state({"kind": SCREEN_KIND} | parts)


def unpack_findings(state: Mapping[str, Array]) -> Findings:
    """Return the findings that `pack_findings` described."""
    header = read_header(state)
    parts = {field.name: decode_value(header[field.name], state) for field in fields(Findings)}
    findings = Findings(**parts | {name: parts[name].to_frame() for name in ("table", "data")})
    require_consistency(findings.row_scores.shape == (len(findings.data), len(findings.margins)))
    require_consistency(findings.statistics.shape == findings.margins.shape)
    return findings
