"""The docstrings, from which editors and the site's Python reference take their text."""

import importlib
import inspect
import re

import pytest
from snippets import ROOT

REFERENCE = "".join(path.read_text() for path in sorted((ROOT / "docs/site").glob("*.rst")))


def public_parts(module):
    for name in module.__all__:
        yield name, (part := getattr(module, name))
        for base in getattr(part, "__mro__", ()):
            if base.__module__.startswith("hivemem"):
                yield from ((f"{name}.{key}", member) for key, member in vars(base).items() if key[0] != "_")


def lacks_docstring(part):
    for wrapped in "fget", "func", "__func__":
        part = getattr(part, wrapped, part)
    is_ours = (inspect.isfunction(part) or inspect.isclass(part)) and part.__module__.startswith("hivemem")
    # A dataclass that has none gets its signature.
    return is_ours and (not part.__doc__ or part.__doc__.startswith(f"{part.__name__}("))


@pytest.mark.parametrize("module", re.findall(r"automodule:: (.+)", REFERENCE))
def test_every_public_class_and_function_has_a_docstring(module):
    parts = list(public_parts(importlib.import_module(module)))
    assert parts and [name for name, part in parts if lacks_docstring(part)] == []
