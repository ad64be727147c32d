"""Sphinx's settings for the manual. docs/development.md has the command that builds it."""

import sys
from pathlib import Path

import fastmetrics

sys.path.append(str(Path(__file__).with_name("_extensions")))

project = "fastmetrics"
release = fastmetrics.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_argparse_cli",
    "public_api",
]

myst_heading_anchors = 3
smartquotes = False  # they would turn --true into a dash, and curl the quotes of "raw_values"

default_role = "literal"
add_module_names = False
autodoc_typehints = "none"  # most inputs share no type, so the docstrings say what is accepted
napoleon_attr_annotations = False  # some name private modules
napoleon_use_ivar = True
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "fastmetrics"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
