"""The pages as a whole: their snippets, synopses and links."""

import re

import pytest
from snippets import HERE, PAGES, PLACE, fenced, snippet


def test_every_snippet_is_in_a_test():
    programs = [path.read_text() for path in HERE.iterdir() if path.is_file()]
    tested = {snippet(page, text) for program in programs for _, page, text in PLACE.findall(program)}
    snippets = {code for page in PAGES for language, code in fenced(page) if language not in ("text", "mermaid")}
    assert snippets - tested == set()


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
