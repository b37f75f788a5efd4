"""Screens and graphs that the last release of format 2 pickled.

`graphs.pickle.xz` has the graph of some fits in `format-2`, by name, each after a call of `effects`.
`screen.pickle.xz` has a screen, and the effects of its fit in that release.
"""

import lzma
import pickle
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import hcgpy

FIXTURES = Path(__file__).with_name("fixtures")


def load_pickle(name):
    return pickle.loads(lzma.decompress((FIXTURES / "pickles" / f"{name}.pickle.xz").read_bytes()))


@pytest.mark.filterwarnings("ignore::hcgpy.HcgWarning")
def test_pickled_graph_matches_graph_of_its_saved_fit():
    graphs = load_pickle("graphs")
    assert sum(not graph.linear for graph in graphs.values()) == 8
    for name, graph in graphs.items():
        expected = hcgpy.load(FIXTURES / "format-2" / f"{name}.hcg").graph()
        for copy in (graph, pickle.loads(pickle.dumps(graph))):
            assert_frame_equal(copy.effects(), expected.effects(), rtol=1e-9)
            assert_frame_equal(copy.simulate(20, seed=1), expected.simulate(20, seed=1), rtol=1e-9)


def test_pickled_screen_fits_and_saves(tmp_path):
    screen, expected = load_pickle("screen")
    screen.save(tmp_path / "screen.hcg")
    for copy in (screen, hcgpy.load(tmp_path / "screen.hcg")):
        assert "Rows used: 119 of 120" in repr(copy)
        assert_frame_equal(copy.fit(n_boot=39, seed=1).effects(), expected, rtol=1e-7)


def test_placeholder_modules_shadow_no_source_file():
    root = Path(hcgpy.__file__).parents[1]
    for name, module in list(sys.modules.items()):
        if name.startswith("hcgpy.") and module.__spec__ is None:
            assert not (root / f"{name.replace('.', '/')}.py").exists()
