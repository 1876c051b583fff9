"""The settings of Sphinx. Its sources are the whole checkout, so that the pages' own links work unchanged."""

import re

from pygments.lexers import TextLexer
from sphinx.application import Sphinx

project = "hivemem"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/site/*.rst"]
exclude_patterns = ["target", ".git"]
myst_heading_anchors = 3

default_role = "code"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autoclass_content = "both"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
python_maximum_signature_line_length = 100
python_use_unqualified_type_names = True

html_theme = "furo"
html_title = "hivemem"
html_copy_source = False
html_show_copyright = False


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """Makes the sidebar from the README's table of the manual, with a section for each row."""
    if page != root_doc:
        return
    rows = re.findall(r"^\| (.+?) \| (\[.+) \|$", source[0].split("## Manual")[1], re.MULTILINE)
    sections = {caption: re.findall(r"\]\((.+?)\)", links) for caption, links in rows}
    for caption, pages in (sections | {"Python reference": ["docs/site/reference-*"]}).items():
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *pages, "```", ""])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.add_lexer("output", TextLexer)
    app.add_lexer("sample", TextLexer)
