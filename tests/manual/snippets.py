"""The manual's snippets, and programs that are made of them.

In this folder's programs, a comment such as `// groups.md: Group::fork` stands for the one snippet of that page
that has the text after the colon.
"""

import re
import textwrap
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
PLACE = re.compile(r"^( *)(?://|#) (\w+\.md): (.+)\n", re.MULTILINE)


def fenced(page):
    """Each snippet's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def snippet(page, text):
    found = [code for _, code in fenced(page) if text in code]
    assert len(found) == 1, f"{len(found)} snippets of {page} have {text!r}"
    return found[0]


def fill(program):
    return PLACE.sub(lambda place: textwrap.indent(snippet(place[2], place[3]), place[1]), textwrap.dedent(program))
