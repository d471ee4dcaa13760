"""Checks the links in the pages of a source tree, the paths that they name, and that the README lists each page."""

import re
import sys
from pathlib import Path

ROOT = Path(sys.argv[1])
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = "bench|cmake|dialect|docs|dtype_rules|examples|lit|python|scripts|src|tests"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(page):
    text = page.read_text()
    for link in re.findall(r"\]\(([^):\s]+)\)", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {link} is broken"
    for path in re.findall(rf"(?<![\w/.-])((?:{FOLDERS})/[\w./-]*\w)(?=[`\s])", text):
        is_placeholder = re.search(r"[A-Z]{3}", path)
        if not is_placeholder and not (ROOT / path).exists():
            yield f"there is no {path}"
    if page.name == "README.md":
        yield from (f"docs/{other.name} is not listed" for other in PAGES[1:] if f"(docs/{other.name}" not in text)


assert PAGES
sys.exit("\n".join(f"{page.relative_to(ROOT)}: {fault}" for page in PAGES for fault in faults(page)) or 0)
