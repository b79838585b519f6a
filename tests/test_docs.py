"""The manual's links lead somewhere, and its commands and options exist."""

import re

import pytest
import typer

from schedlog.engine.cli.commands import app
from support.recordings import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(
        r"(?:^|\$ |\| (?=schedlog \w+ \w+ -)|`)schedlog ([a-z]+) ([^`|#\n]*-[^`|#\n]*)", text, re.MULTILINE
    ):
        if re.search(r"(?<!\S)-", rest):
            known = {
                flag
                for parameter in commands[name].params
                for flag in (*parameter.opts, *parameter.secondary_opts)
            }
            assert set(re.findall(r"(?<!\S)--?[a-z][a-z-]*", rest)) <= known, f"schedlog {name} {rest}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}
