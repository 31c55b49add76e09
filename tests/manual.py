"""The manual's pages, and the code in them."""

import re

from support import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(page, languages):
    fence = rf"^( *)```(?:{languages})\n(.*?)^ *```"
    found = re.findall(fence, PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    return [re.sub(rf"(?m)^{indent}", "", code) for indent, code in found]


def commands(page):
    return "".join(blocks(page, "sh|bash")).replace("\\\n", " ").splitlines()
