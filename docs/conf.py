"""Sphinx's settings. Build with `python -m sphinx -W docs build/manual`."""

from importlib import import_module

from docutils import nodes
from sphinx.util.nodes import make_refnode

import neuromap_pyg

project = "neuromap_pyg"
release = neuromap_pyg.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
default_role = "code"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False

# The pages use only what GitHub's Markdown shows too.
myst_heading_anchors = 3
myst_fence_as_directive = ["math"]

add_module_names = False
toc_object_entries_show_parents = "hide"
# scikit-learn puts its metadata routing on every estimator.
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give shapes, which say more
napoleon_attr_annotations = False
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # without it, `labels_` loses its underscore

SUBPACKAGES = ["plot", "metrics", "datasets", "clustering", "transforms", "functional", "nn"]
PUBLIC_NAMES = {
    spelling: f"neuromap_pyg.{subpackage}.{name}"
    for subpackage in SUBPACKAGES
    for name in import_module(f"neuromap_pyg.{subpackage}").__all__
    for spelling in (name, f"{subpackage}.{name}")
}


def link_public_names(app, page, page_name):
    """Link each public name in backticks to the reference, which plain Markdown cannot do."""
    entries = app.env.domains["py"].objects
    for code in list(page.findall(nodes.literal)):
        entry = entries.get(PUBLIC_NAMES.get(code.astext().partition("(")[0]))
        if entry and isinstance(code.parent, nodes.paragraph):
            link = make_refnode(
                app.builder, page_name, entry.docname, entry.node_id, code.deepcopy()
            )
            code.replace_self(link)


def setup(app):
    app.connect("doctree-resolved", link_public_names)
