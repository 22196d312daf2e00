"""Reading the manual, and running its code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def python_of(page):
    """Return the page's Python blocks as one program, with each line at its number in the page."""
    text, program = text_of(page), ""
    for block in _BLOCK.finditer(text):
        if block[1] == "python":
            program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n")) + block[2]
    return program


def prose_of(page):
    return _BLOCK.sub("", text_of(page))
