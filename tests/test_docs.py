"""The manual: its links lead somewhere, and its examples run. test_up.py runs its grpcurl lines."""

import json
import re

import pytest
from conftest import ROOT, run_code, write_records

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("name", ["README.md", "docs/library.md", "docs/trinity.md"])
def test_examples(tmp_path, english, name):
    for folder in ("corpus", "crawl"):
        (tmp_path / folder).mkdir()
    for file in ("corpus/a.jsonl", "crawl/a.jsonl", "held-out.jsonl", "play.txt", "other.txt"):
        write_records(tmp_path / file, english[:3])
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)
    blocks = [(language, code) for language, code in blocks if not code.startswith(("make ", "zoey up "))]
    assert len(blocks) == 2
    for language, code in blocks:
        run_code(language, code, tmp_path)


@pytest.mark.parametrize("name", ["curating", "classifying", "drafting"])
def test_the_pages_on_jobs(tmp_path, english, trained, name):
    """tests/hosts has the examples that need another library."""
    for folder in ("good", "crawl", "tagged", "models"):
        (tmp_path / folder).mkdir()
    rows = [{"text": text, "topic": ("science", "sport")[len(text) % 2], "lang": "en"} for text in english[:9]]
    for file in ("good/a", "crawl/a", "tagged/a", "labelled", "held-out", "other-chats"):
        (tmp_path / f"{file}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for file in ("models/en.zoey", "drafter.zoey"):
        trained.save(tmp_path / file)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / f"docs/{name}.md").read_text(), re.DOTALL)
    blocks = [(language, code) for language, code in blocks if "speculate" not in code]
    assert len(blocks) >= 2
    for language, code in blocks:
        run_code(language, code, tmp_path)
