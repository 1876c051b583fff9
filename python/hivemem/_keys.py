"""The names of tensors and of edge types, as Python spells them and as the engine does."""

from typing import TypeAlias

EdgeType: TypeAlias = tuple[str, str, str]
"""The source type, the relation and the destination type."""

Key: TypeAlias = str | tuple[str | EdgeType, str]
"""A tensor's name, or its group and its name. In a heterogeneous graph the group is a node or an edge type."""

NativeKey: TypeAlias = tuple[str | None, str]


def type_name(of: str | EdgeType) -> str:
    """The engine's name for a node type, an edge type or a group."""
    if isinstance(of, str):
        return of
    if isinstance(of, tuple) and len(of) == 3 and all(isinstance(part, str) for part in of):
        return ":".join(of)
    raise TypeError(f"a type is a string or a tuple of (source, relation, destination), not {of!r}")


def optional_type_name(of: str | EdgeType | None) -> str | None:
    return None if of is None else type_name(of)


def edge_type(name: str) -> EdgeType:
    """Node types have no colon, so any further ones are the relation's."""
    source, _, rest = name.partition(":")
    relation, _, destination = rest.rpartition(":")
    return source, relation, destination


def inward(key: Key) -> NativeKey:
    if isinstance(key, str):
        return None, key
    if isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str):
        return type_name(key[0]), key[1]
    raise TypeError(f"a key is a name or a tuple of (group, name), not {key!r}")


def outward(key: NativeKey) -> Key:
    group, name = key
    if group is None:
        return name
    return (edge_type(group) if group.count(":") >= 2 else group), name


def missing(what: str, known: list[object]) -> KeyError:
    """The error for a name that is not among those `known`."""
    shown = ", ".join(map(repr, known[:16])) + (f" and {len(known) - 16} more" if len(known) > 16 else "")
    return KeyError(f"there is no {what}" + (f"; there are {shown}" if known else ""))
