"""Every link of the manual leads somewhere, in the checkout and in the installed copy, and so does
every page that the code names. The manual stays short."""

import os
import re
from collections import Counter
from urllib.parse import unquote

from harness import ROOT
from installing import BUILD, once_only, output_of

pytestmark = once_only


def files_of_checkout(*patterns):
    names = output_of("git", "ls-files", "-co", "--exclude-standard", *patterns, cwd=ROOT)
    return [ROOT / name for name in names.splitlines() if (ROOT / name).is_file()]


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    """As GitHub makes them of the headings. It numbers those that come again."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.*?) *$", prose_of(page), re.M):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        name = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        yield f"{name}-{seen[name]}" if seen[name] else name
        seen[name] += 1


def exists(path, anchor):
    return path.exists() and (not anchor or path.suffix == ".md" and anchor in anchors_of(path))


def broken_links(top, pages):
    """Addresses on the web are not followed."""
    for page in pages:
        text = re.sub(r"`[^`\n]*`", "code", prose_of(page))
        for link in re.findall(r'(?:\]\(|^\[[^]]+\]: +|\b(?:src|href)=")([^\s)"]+)', text, re.M):
            name, _, anchor = unquote(link).partition("#")
            path = (page.parent / name if name else page).resolve()
            if not re.match(r"https?:|mailto:", link) and not (
                    path.is_relative_to(top.resolve()) and exists(path, anchor)):
                yield f"{page.relative_to(top)}: {link}"


def check_links(top, pages):
    broken = "\n".join(broken_links(top, pages))
    assert not broken, broken


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "a.md").write_text(
        "# The `top` view, [live](a.md)\n## Use\n## Use\n```sh\n# comment [x](no.md)\n```\n"
        "[1](#the-top-view-live) [2](a.md#use-1) [3](https://example.org) `[4](no.md)`\n"
        "[`5`](b.md) [6](#comment) ![7](c.png) [8](a.md#use-2) [9](..)\n")
    assert list(broken_links(tmp_path, [tmp_path / "a.md"])) == [
        f"a.md: {link}" for link in ("b.md", "#comment", "c.png", "a.md#use-2", "..")]


def test_no_link_is_broken_in_the_checkout():
    pages = files_of_checkout("*.md")
    assert ROOT / "README.md" in pages
    check_links(ROOT, pages)


def test_the_installed_copy_is_whole_and_has_no_broken_link(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", "/usr", "--component", "server",
              env={**os.environ, "DESTDIR": str(tmp_path)})
    top = tmp_path / "usr/share/doc/iopulse"
    pages = sorted(top.rglob("*.md"))
    assert {top / page.relative_to(ROOT)
            for page in files_of_checkout("README.md", "docs/*.md")} <= set(pages)
    check_links(top, pages)


def test_the_pages_that_messages_and_comments_name_exist():
    named = set()
    for path in files_of_checkout(":!*.md", ":!tests/golden"):
        # A long string in C or Python goes on in the next line.
        text = re.sub(r'"\s*\n\s*"', "", path.read_text(errors="replace"))
        named |= {(str(path.relative_to(ROOT)), *found) for found in re.findall(
            r"(?<![\w/])(docs/[\w/-]*\w(?:\.\w+)?)(?:#([\w-]+))?", text)}
    assert any(place.endswith(".c") for place, _, _ in named)
    assert sorted(each for each in named if not exists(ROOT / each[1], each[2])) == []


def test_the_hand_written_manual_has_under_30000_words():
    """Words are counted as `wc -w` does, so those of tables and examples count too."""
    words = Counter({str(page.relative_to(ROOT)): len(page.read_text().split())
                     for page in files_of_checkout("README.md", "docs/*.md", ":!docs/settings.md")})
    assert len(words) > 1 and words.total() < 30000, words.most_common(10)
