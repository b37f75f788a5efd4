"""Heterogeneous causal graphs: moderated mediation analysis with a learned graph of mediators."""

from hcgpy import datasets
from hcgpy.api import fit
from hcgpy.cate.calibration import Calibration
from hcgpy.cate.policy import Policy
from hcgpy.cate.subgroups import Subgroups
from hcgpy.errors import HcgWarning, InputError
from hcgpy.fitted import Fit
from hcgpy.graph.compare import compare_graphs
from hcgpy.graph.graph import Graph
from hcgpy.graph.scenarios import random_graph, scenario
from hcgpy.loading import load
from hcgpy.screening.result import Screen
from hcgpy.screening.run import screen
from hcgpy.version import __version__

__all__ = [
    "Calibration",
    "Fit",
    "Graph",
    "HcgWarning",
    "InputError",
    "Policy",
    "Screen",
    "Subgroups",
    "__version__",
    "compare_graphs",
    "datasets",
    "fit",
    "load",
    "random_graph",
    "scenario",
    "screen",
]
