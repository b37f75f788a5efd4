"""Sphinx configuration. `_ext/live` runs its examples."""

import logging
import sys
from pathlib import Path

from hcgpy import __version__

sys.path.insert(0, str(Path(__file__).parent / "_ext"))
# A dependency of the theme would add a handler that prints all of Dask's routine log.
logging.basicConfig(handlers=[logging.NullHandler()])

project = "hcgpy"
author = "The hcgpy developers"
project_copyright = author
release = __version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_design",
    "sphinx-mathjax-offline",
    "live",
]
exclude_patterns = ["_build"]
# Docstrings put the names of arguments in single backquotes.
default_role = "literal"
# Quotation marks in messages and options must stay as they are typed.
smartquotes_action = "D"
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"hcgpy {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
