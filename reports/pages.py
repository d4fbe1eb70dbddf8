"""Self-contained HTML pages. Jinja escapes every value, so users' text stays text."""

from __future__ import annotations

import base64
import math
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from zonehop.studies.image_files import RESEARCH_USE


def _number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:.{digits}f}"


def _millilitres(value: float) -> str:
    """Small volumes get more digits, so that none reads as zero."""
    return "< 0.001 ml" if value < 0.001 else f"{value:.{2 if value >= 0.1 else 3}f} ml"


@cache
def _inlined(name: str) -> Markup:
    """A script or a style sheet, as it is."""
    return Markup((_FOLDER / name).read_text("utf-8"))


_FOLDER = Path(__file__).with_name("templates")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": _number, "millilitres": _millilitres, "inlined": _inlined}


def render(template: str, **values: Any) -> str:
    """A page from one of the templates."""
    return _TEMPLATES.get_template(template).render({"notice": RESEARCH_USE, **values})


def data_url(content: bytes, media_type: str) -> str:
    """A file as a URL that a page can hold."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
