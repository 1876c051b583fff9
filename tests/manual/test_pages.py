"""The pages as a whole: their snippets, synopses and links."""

import re

import pytest
from snippets import HERE, OUTPUTS, PAGES, PLACE, fenced, has_lines, snippet


def test_every_snippet_is_in_a_test():
    programs = [path.read_text() for path in HERE.iterdir() if path.is_file()]
    tested = {snippet(page, text) for program in programs for _, page, text in PLACE.findall(program)}
    # The tutorial is followed as a whole.
    blocks = [block for page in PAGES.keys() - {"tutorial.md"} for block in fenced(page)]
    assert {code for language, code in blocks if language not in (*OUTPUTS, "text")} - tested == set()


def test_only_what_a_page_leaves_open_may_differ_from_its_output():
    printed = "read 3 rows\nof text\nwrote 12 edges in 0.5 s\n"
    assert has_lines(printed, "read ... rows\n...\nwrote 12 edges in 0.5 s\n")
    assert has_lines(printed, "wrote 7 edges in 1.25 s\n", numbers_vary=True)
    for shown in "wrote 7 edges in 0.5 s\n", "read 3\n", "3 rows\n", "read ... edges in 0.5 s\n":
        assert not has_lines(printed, shown)


def test_the_readme_leads_to_every_page():
    manual = PAGES["README.md"].read_text().split("## Manual")[1]
    assert set(re.findall(r"\(docs/(\w+\.md)\)", manual)) == PAGES.keys() - {"README.md"}


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_of_a_synopsis_exists(page, empty):
    for synopsis in (code for language, code in fenced(page) if language == "text"):
        for command, rest in re.findall(r"^(hivemem \w+|cargo run .*? --) (.*(?:\n .*)*)", synopsis, re.MULTILINE):
            flags = re.compile(r"--\w[\w-]*")
            assert set(flags.findall(rest)) <= set(flags.findall(empty.shell(f"{command} --help")))


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], path
