"""Messages name each option as the caller's language spells it, from the table in `option_names.rs`."""

import ast
import dataclasses
import inspect
import pathlib
import re
import subprocess

import hivemem
import pytest
from importer import Importer, named_edges

ROOT = pathlib.Path(__file__).parents[3]
TABLE = ROOT / "src/error/option_names.rs"
SOURCES = {path: path.read_text() for path in (ROOT / "src").rglob("*.rs")}
HEADER = (ROOT / "include/hivemem.h").read_text()


@dataclasses.dataclass
class Row:
    name: str
    kind: str
    flags: list[str]
    python: str
    rust: str
    c: str


def read_rows():
    text, rows = SOURCES[TABLE], []
    for name, kind, arguments in re.findall(r"pub const (\w+): \w+ =\s+(\w+)\((.*?)\);\n", text, re.DOTALL):
        spellings = [raw or plain for raw, plain in re.findall(r'r#"(.*?)"#|"(.*?)"', arguments)]
        c = spellings.pop()
        rows.append(Row(name, kind, spellings[:-2], spellings[-2], spellings[-1], c))
    assert len(rows) == text.count("pub const ") > 0
    return rows


ROWS = read_rows()
options = pytest.mark.parametrize("row", [row for row in ROWS if row.kind != "call"], ids=lambda row: row.name)


def help_of(command):
    return subprocess.run(["hivemem", command, "--help"], capture_output=True, text=True, timeout=60, check=True).stdout


def rust_has(owner, member):
    """Whether a type has this public method, or an enum this variant."""
    blocks = [
        block
        for text in SOURCES.values()
        for block in re.findall(rf"^(?:impl|pub enum) {owner} {{.*?^}}", text, re.DOTALL | re.MULTILINE)
    ]
    return any(re.search(rf"^    (pub fn {member}[(<]|{member}\b( = \d+)?,)", block, re.MULTILINE) for block in blocks)


@options
def test_the_command_has_each_flag_and_value(row):
    text = help_of("host" if row.kind == "host" else "import")
    for spelling in row.flags:
        flag, _, value = spelling.partition(" ")
        entry = re.search(rf"^ +{flag}( <.*?>)?(?: |$)(.*?)(?=^ +--|\Z)", text, re.DOTALL | re.MULTILINE)
        assert entry and bool(entry[1]) == bool(value)
        if "possible values" in entry[2] and "{}" not in value:
            assert value in re.findall(r"\w+", entry[2].partition("possible values")[2])


@options
def test_python_has_each_keyword_and_takes_its_value(row, tmp_path):
    keyword, _, value = row.python.partition("=")
    owner = {"import": hivemem.import_dataset, "host": hivemem.Host}.get(row.kind, hivemem.TableOptions)
    assert keyword in inspect.signature(owner).parameters
    if "{}" in value and not row.name.startswith("DTYPE_"):
        return
    given = {keyword: ast.literal_eval(value.replace("{}", "'x'"))}
    if owner is hivemem.TableOptions:
        given = {"edge_options": hivemem.TableOptions(**given)}
    # A value that is refused is refused before any file is looked for.
    with pytest.raises(FileNotFoundError):
        hivemem.import_spec(tmp_path / "missing", **given)


@options
def test_rust_has_each_method_and_variant(row):
    owner = {"import": "Import", "host": "HostBuilder"}.get(row.kind, "TableOptions")
    assert rust_has(owner, row.rust.partition("(")[0])
    assert all(rust_has(enum, variant) for enum, variant in re.findall(r"(\w+)::(\w+)", row.rust))


@options
def test_c_has_each_field_and_constant(row):
    owner = {"import": "import", "host": "host"}.get(row.kind, "table")
    fields = re.search(rf"struct hivemem_{owner}_options {{.*?}}", HEADER, re.DOTALL)[0]
    for field in re.findall(r"(\w+) = ", row.c) or [row.c.removeprefix("hivemem_host_options.")]:
        assert re.search(rf"[ *]{field};", fields)
    assert all(f" {constant} = " in HEADER for constant in re.findall(r"HIVEMEM_\w+", row.c))


@pytest.mark.parametrize("row", [row for row in ROWS if row.kind == "call"], ids=lambda row: row.name)
def test_each_language_has_each_call(row):
    command, python, rust, c = (spelling.strip("`") for spelling in (row.flags[0], row.python, row.rust, row.c))
    assert f"Usage: {command}" in help_of(command.split()[1])
    assert callable(eval(python, {"hivemem": hivemem, "Dataset": hivemem.Dataset}))
    assert rust_has(*rust.split("::"))
    assert f" {c}(" in HEADER


def test_no_message_of_the_library_writes_a_flag_out():
    # The harness for tests has the flags of Rust's test programs.
    exempt = [TABLE, ROOT / "src/bin", ROOT / "src/testing"]
    found = []
    for path, text in SOURCES.items():
        if any(map(path.is_relative_to, exempt)) or "tests" in path.relative_to(ROOT).with_suffix("").parts:
            continue
        for line in text.partition("#[cfg(test)]\nmod tests {")[0].splitlines():
            if not line.lstrip().startswith("//") and re.search(
                r"(?<![-!\w])--[a-z{]|`hivemem (import|partition)", line
            ):
                found.append(f"{path}: {line.strip()}")
    assert found == []


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Importer(tmp_path)


def refusal(*arguments, **keywords):
    with pytest.raises((ValueError, FileExistsError)) as raised:
        hivemem.import_dataset(*arguments, **keywords)
    return str(raised.value)


@pytest.mark.parametrize("name", ["--force", "{}", "a\\b'c", "edge_options.source"])
def test_advice_is_python_that_settles_the_doubt_whatever_the_names(files, name):
    edges = [(5, 7), (7, 9), (9, 5), (5, 9), (7, 5), (9, 7)]
    pathlib.Path("--dst {}").write_text(
        f"{name},p1,p2\n" + "".join(f"{at},{u},{v}\n" for at, (u, v) in enumerate(edges))
    )
    message = refusal("--dst {}", "out")
    title = name.replace("\\", "\\\\")
    assert message.startswith(f'--dst {{}}: its column "{title}" may only number the rows')
    advice = message.split("pass ")[1].split(" for the former")[0]
    assert advice.startswith('edge_options=TableOptions(source="p1", destination="p2", ignore=[')
    hivemem.import_dataset("--dst {}", "out", **eval(f"dict({advice})", {"TableOptions": hivemem.TableOptions}))
    assert named_edges(hivemem.Dataset.open("out")) == edges


def test_errors_and_notes_name_pythons_keywords(files):
    files.write(e_csv="src,dst\n0,1\n1,2\n", n_csv="id,a\n0,0.5\n1,1.5\n", bad_csv="src,dst,w\n0,1,0.5\n1,2,?!\n")
    message = refusal("e.csv", "out", nodes="n.csv")
    assert "pass node_options.id if" in message and message.endswith(", allow_missing_nodes=True")
    assert refusal("e.csv", "out", nodes={"user": "n.csv"}).endswith('so give it as nodes="n.csv"')
    assert 'pass edge_options=TableOptions(missing=["?!"]) if' in refusal("bad.csv", "out")

    report = hivemem.import_dataset("e.csv", "out", nodes="n.csv", allow_missing_nodes=True)
    assert report.notes[0].endswith("name it with node_options.label")
    assert "[edge_options.source, ids]" in str(report.spec) and "--" not in str(report.spec)
    assert refusal("e.csv", "out").endswith("already exists; pass force=True to replace it")
    with pytest.raises(ValueError, match=r"`hivemem\.import_dataset` makes one"):
        hivemem.Dataset.open("e.csv")
