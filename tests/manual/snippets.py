"""The manual's snippets, what it shows as their output, and programs that are made of them.

In this folder's programs, a comment such as `// groups.md: Group::fork` stands for the one snippet of that page
that has the text after the colon.
"""

import itertools
import re
import textwrap
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
PLACE = re.compile(r"^( *)(?://|#) (\w+\.md): (.+)\n", re.MULTILINE)
OUTPUTS = "output", "sample"


def fenced(page):
    """Each block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def snippet(page, text):
    found = [code for language, code in fenced(page) if text in code and language not in (*OUTPUTS, "text")]
    assert len(found) == 1, f"{len(found)} snippets of {page} have {text!r}"
    return found[0]


def fill(program):
    return PLACE.sub(lambda place: textwrap.indent(snippet(place[2], place[3]), place[1]), textwrap.dedent(program))


def has_lines(printed, shown, numbers_vary=False):
    """In what is shown, `...` stands for part of a line or, on a line of its own, for any lines."""
    if numbers_vary:
        printed, shown = (re.sub(r" *\d+(\.\d+)?", " 0", text) for text in (printed, shown))
    lines = [r"(.*\n)*" if line == "..." else re.escape(line + "\n") for line in shown.splitlines()]
    return re.search("^" + "".join(lines).replace(r"\.\.\.", ".*"), printed + "\n", re.MULTILINE) is not None


def check_output(page, code, printed):
    """If the page shows what this snippet prints, that must be in `printed`."""
    for (_, before), (kind, shown) in itertools.pairwise(fenced(page)):
        if before == code and kind in OUTPUTS:
            assert has_lines(printed, shown, kind == "sample"), f"{page} shows:\n{shown}but this came:\n{printed}"


def check_outputs(program, printed):
    """The same for each snippet of a program."""
    for _, page, text in PLACE.findall(program):
        check_output(page, snippet(page, text), printed)
    return printed
