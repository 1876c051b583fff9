"""Reads the functions that hivemem.h declares."""

import re
from dataclasses import dataclass


@dataclass
class Function:
    name: str
    result: str
    comment: str
    parameters: dict[str, str]
    """The type of each name, without `struct`."""


def functions(header):
    found = []
    pattern = r"((?:^//.*\n)*)^(?!typedef|static|//)([a-z][\w ]*[ *])(hivemem_\w+)\(([^)]*)\);"
    for comment, result, name, listed in re.findall(pattern, header, re.MULTILINE):
        pairs = re.findall(r"\s*([^,]*[ *])(\w+)(?:,|$)", listed)
        parameters = {parameter: kind.replace("struct hivemem", "hivemem").strip() for kind, parameter in pairs}
        found.append(Function(name, result.strip(), " ".join(comment.replace("//", "").split()), parameters))
    return found
