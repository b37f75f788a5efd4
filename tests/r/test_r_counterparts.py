"""Every public function, method, argument and default of hcgpy has its counterpart in hcgr."""

import inspect
import tomllib

import pytest

import hcgpy

# `name` is `hcg_name()` in R, with the same arguments and defaults, except for these.
DIFFERENCES = {
    "fit": "hcg",
    "summary": "summary.hcg_fit",
    "predict": "predict.hcg_fit",  # whose `data` is `newdata`, as in R's other methods
    "to_networkx": None,  # hcg_edges() and hcg_adjacency() are what R's graph packages read
    "ax": None,  # an argument: R returns a ggplot2 object, and draws on no axes
}
REQUIRED = "required"


def get_public_members(owner, names=None):
    names = names or [name for name in dir(owner) if not name.startswith("_")]
    return {f"{owner.__name__}.{name}": getattr(owner, name) for name in names}


MEMBERS = (
    get_public_members(hcgpy, hcgpy.__all__)
    | get_public_members(hcgpy.Fit)
    | get_public_members(hcgpy.Graph)
)
MEMBERS |= {
    name: value
    for name, value in get_public_members(hcgpy.datasets).items()
    if getattr(value, "__module__", None) == "hcgpy.datasets"
}
FUNCTIONS = {name: value for name, value in MEMBERS.items() if inspect.isroutine(value)}


def get_r_name(name):
    name = name.rpartition(".")[2]
    return DIFFERENCES.get(name, f"hcg_{name}")


def get_python_arguments(r, function):
    """Return each argument after `self`, with R code for its default."""
    arguments = {}
    for name, p in inspect.signature(function).parameters.items():
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            arguments["..."] = REQUIRED
        elif name != "self" and DIFFERENCES.get(name, name):
            default = "character()" if p.default == () else None
            arguments[name] = (
                REQUIRED if p.default is p.empty else default or r.format_value(p.default)
            )
    return arguments


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if get_r_name(name)])
def test_r_signature_matches_python(r, name):
    function, expected = get_r_name(name), get_python_arguments(r, FUNCTIONS[name])
    assert function.endswith(".hcg_fit") or function in r("getNamespaceExports('hcgr')")
    r.run(f"defaults <- formals(asNamespace('hcgr')${function})")
    actual = list(r("as.character(names(defaults))"))
    if "self" in inspect.signature(FUNCTIONS[name]).parameters:
        actual = actual[1:]
    if function.endswith(".hcg_fit"):
        actual.remove("...")
        r.run("names(defaults)[names(defaults) == 'newdata'] <- 'data'")
        actual = ["data" if argument == "newdata" else argument for argument in actual]
    if name.startswith("Graph.") and name.replace("Graph.", "Fit.") in FUNCTIONS:
        actual = actual[: len(expected)]  # The rest belong to the fit's method of the same name.
    assert actual == list(expected)
    for argument, default in expected.items():
        r_default = f"defaults[['{argument}']]"
        if default == REQUIRED:
            assert r(f"deparse({r_default})")[0] == "", argument
        else:
            assert r(f"identical(eval({r_default}), {default})")[0], argument


def test_r_exposes_every_python_property(r):
    r.run("graph <- hcg_scenario('S1')")
    r.run("fit <- hcg(hcg_simulate(graph, 50), 'A', 'Y', 'M1', n_boot = 0)")
    exports = set(r("getNamespaceExports('hcgr')"))
    for owner, variable in ((hcgpy.Fit, "fit"), (hcgpy.Graph, "graph")):
        elements = set(r(f"names({variable})"))
        for name, value in get_public_members(owner).items():
            if not inspect.isroutine(value):
                assert name.partition(".")[2] in elements or get_r_name(name) in exports, name


def test_r_version_and_requirements_match_pyproject(r, r_package):
    project = tomllib.loads((r_package.parent / "pyproject.toml").read_text())["project"]
    file_readers = ("pyreadstat", "python-calamine", "rdata")  # of the command line alone
    needed = [name for name in project["dependencies"] if not name.startswith(file_readers)]
    assert sorted(r("asNamespace('hcgr')$requirements")) == sorted(needed)
    assert ">=" + r("asNamespace('hcgr')$min_python_version")[0] == project["requires-python"]
    assert r("getNamespaceVersion('hcgr')")[0] == hcgpy.__version__
