"""The examples of the manual, for the tests that run them as they are printed."""

import re

from support.data import CHECKOUT


def examples(page):
    """The language and code of the first example under each of the page's headings."""
    sections = (CHECKOUT / "docs" / page).read_text().split("\n## ")[1:]
    return {
        section.splitlines()[0]: block.groups()
        for section in sections
        if (block := re.search(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    }
