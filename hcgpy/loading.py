"""Open a saved fit or screen."""

import os

from hcgpy.fitted import Fit
from hcgpy.screening.result import Screen
from hcgpy.screening.state import SCREEN_KIND, unpack_findings
from hcgpy.serialization.files import read_archive
from hcgpy.serialization.state import State, from_state, read_header


def load(path: str | os.PathLike[str]) -> Fit | Screen:
    """Read what :meth:`Fit.save` or :meth:`Screen.save` wrote. Nothing in the file is run as code."""
    return read_archive(path, _restore_result)


def _restore_result(state: State) -> Fit | Screen:
    if read_header(state).get("kind") == SCREEN_KIND:
        return Screen(unpack_findings(state))
    return Fit(from_state(state))
