"""Writes C that calls every function of the header wrongly, in each way that its parameters allow.

All arguments of a call are valid but one, and the status and the message must be the ones for that.
"""

import re

from header import functions

BY_NAME = {
    **dict.fromkeys(["out", "out_count", "out_from", "results", "values", "gradients", "bytes", "arguments"], "buffer"),
    **dict.fromkeys(["ids", "sources", "destinations", "owners"], "(int64_t[]){0, 1, 0, 1}"),
    **dict.fromkeys(["shape", "sizes", "indices"], "(size_t[]){2, 2}"),
    **dict.fromkeys(["count", "ndim", "parts", "width"], "2"),
    **dict.fromkeys(["len", "capacity", "rows", "nodes"], "4"),
    **dict.fromkeys(["ranks", "node_type_count", "edge_list_count", "words"], "1"),
    **dict.fromkeys(["name", "entry", "text", "message"], '"x"'),
    **dict.fromkeys(["a", "b", "result"], '&(hivemem_key){NULL, "x"}'),
    "folder": '"folder"',
    **dict.fromkeys(["files", "texts"], '(const char *[]){"a", "b"}'),
    "file_count": "1",
    "lens": "(size_t[]){4}",
    "dtype": "HIVEMEM_F32",
    "domain": "HIVEMEM_DOMAIN_NODE",
    "servable": "&servable",
    "command": '(const char *[]){"true"}',
    "node_types": '&(hivemem_node_type){"n", 1}',
    "edge_lists": '&(hivemem_edge_list){.edge_type = "n:e:n"}',
}
SPECIAL = {
    ("hivemem_rank_all_gather", "capacity"): "1",
    ("hivemem_book_to_homogeneous", "capacity"): "2",
    ("hivemem_book_to_homogeneous", "type_name"): '"_N"',
    ("hivemem_book_to_typed", "capacity"): "2",
    ("hivemem_node_loader", "options"): "&loader_options",
    ("hivemem_link_loader", "options"): "&loader_options",
    ("hivemem_arrays_add", "name"): '"new"',
    ("hivemem_arrays_add_texts", "name"): '"texts"',
    ("hivemem_arrays_add_texts", "ndim"): "1",
    ("hivemem_outputs_put_texts", "ndim"): "1",
    ("hivemem_store_put", "name"): '"new"',
}
# Their dtype is that of something new, so none is wrong.
ANY_DTYPE = re.compile(r"_(frozen|frozen_with|mutable|zeros|from_posix_segment|init_data|put|add)$|_rank_")


def is_callback(kind):
    return kind.endswith(("_function", "_handler"))


def valid_argument(function, name, handles):
    kind = function.parameters[name]
    handle = re.fullmatch(r"(?:const )?hivemem_(\w+) \*", kind)
    if handle and handle[1] in handles:
        return f"valid.{handle[1]}"
    if is_callback(kind) and name != "release":
        return f"({kind})(void (*)(void))abort"
    return SPECIAL.get((function.name, name)) or BY_NAME.get(name, "0")


def mistakes(function, valid, enums):
    """Each is a parameter, its wrong value, the status, and a part of the message."""
    optional = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?:`\w+`(?: and )?)+ may be NULL", function.comment)))
    for name, kind in function.parameters.items():
        if ("*" in kind or is_callback(kind)) and name not in [*optional, "user"]:
            yield name, "NULL", "INVALID", f"`{name}` is NULL"
        if kind in enums:
            yield name, "99", "INVALID", f"99 is no {kind}"
        if re.fullmatch(r"const hivemem_(\w+_options|servable) \*", kind):
            yield name, f"&({kind[:-1]}){{0}}", "INVALID", f"the size of `{name}` is 0"
        if name == "dtype" and not ANY_DTYPE.search(function.name):
            yield name, "HIVEMEM_I32", "WRONG_DTYPE", ""
        is_len_of_rows = name == "len" and "ids" in valid and function.name != "hivemem_loader_sample"
        if name == "capacity" or name == "len" and {"shape", "lens"} & valid.keys() or is_len_of_rows:
            yield name, str(int(valid[name]) - 1), "WRONG_SHAPE", ""
        if name == "seconds":
            yield name, "-1", "INVALID", "not negative"


def source(header):
    handles = set(re.findall(r"typedef struct hivemem_(\w+) hivemem_\w+;", header))
    enums = set(re.findall(r"^enum (\w+)", header, re.MULTILINE))
    bodies = {"misuse_all": [], "misuse_a_stage": []}
    for function in functions(header):
        lines = bodies["misuse_a_stage" if re.match("hivemem_(stage|outputs)_", function.name) else "misuse_all"]
        if function.name.endswith("_free"):
            lines.append(f"{function.name}(NULL);")
        elif function.result != "hivemem_status":
            assert not any("*" in kind for kind in function.parameters.values()), f"{function.name} cannot fail"
        else:
            valid = {name: valid_argument(function, name, handles) for name in function.parameters}
            for name, value, status, text in mistakes(function, valid, enums):
                arguments = ", ".join({**valid, name: value}.values())
                lines.append(f'REFUSED(HIVEMEM_ERROR_{status}, "{text}", ({function.name}({arguments})));')
    parts = [f"void {name}(void) {{\n    " + "\n    ".join(lines) + "\n}\n" for name, lines in bodies.items()]
    return '#include "misuse.h"\n\n' + "\n".join(parts)
