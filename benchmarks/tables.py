"""A benchmark's rows as Markdown, and their place in a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from zonehop.studies.files import write_atomically

Table = Iterator[Sequence[object]]  # the heading comes first


def as_markdown(table: Table) -> str:
    heading, *rows = (f"| {' | '.join(map(str, row))} |" for row in table)
    return "\n".join([heading, "|---" * (heading.count("|") - 1) + "|", *rows])


def write_into(page: Path, name: str, table: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text("utf-8").split(opening)
    write_atomically(page, f"{before}{opening}\n{table}\n{closing}{rest.split(closing)[1]}")
