"""Imports run one way, and slow libraries load only on use."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import hcgpy

PACKAGE_DIRECTORY = Path(hcgpy.__file__).parent
LAYERS = (
    "version messages errors atomic_write limits formatting numerics graph regression families "
    "arguments data model sampling nuisance design structure imputation fitting estimands estimators "
    "inference functional_form serialization diagnostics results cate presentation fitted api "
    "screening loading datasets cli"
)


def find_imports():
    """Map each module of the package to those it imports, in functions and type checks too."""
    paths = {
        ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts): path
        for path in PACKAGE_DIRECTORY.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    imports = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imports[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[name] |= {member if member in paths else node.module for member in members}
    return {name: imported & paths.keys() for name, imported in imports.items()}


def test_layer_imports_only_from_earlier_layers():
    ranks = {f"hcgpy.{layer}": rank for rank, layer in enumerate(LAYERS.split())}
    ranks |= {"hcgpy": len(ranks), "hcgpy.__main__": len(ranks)}

    def get_rank(module):
        return ranks[".".join(module.split(".")[:2])]

    upward_imports = [
        f"{module} imports {imported}"
        for module, all_imported in find_imports().items()
        for imported in all_imported
        if get_rank(imported) > get_rank(module) and not module.endswith("__main__")
    ]
    assert upward_imports == []


def test_modules_have_no_import_cycle():
    imports = find_imports()
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_fitting_and_printing_load_no_slow_library():
    script = (
        "import runpy, sys; runpy.run_module('hcgpy.datasets');"
        "slow = {'jinja2', 'matplotlib', 'networkx', 'dask', 'scipy.stats', 'sklearn'};"
        "print(*slow & set(sys.modules), end='.')"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "HIE (indirect effect)" in output.stdout and output.stdout.endswith("\n.")
