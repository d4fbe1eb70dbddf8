"""`zonehop compare`: several methods' scores on the same cases."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from zonehop.metrics.curves import AUROC, AVERAGE_PRECISION
from zonehop.metrics.measures import Measure
from zonehop.reports.glossary import TERMS
from zonehop.reports.pages import data_url, render
from zonehop.reports.spreadsheets import csv_text
from zonehop.reports.verdicts import p_text, verdict
from zonehop.studies.errors import InputError
from zonehop.studies.naming import folder_name
from zonehop.workflows.evaluation.groups import PATIENT, TRAINING_CASE, Row, column_names
from zonehop.workflows.evaluation.results import TOLERANCES, Method, read_methods
from zonehop.workflows.evaluation.sections import Section, Sections
from zonehop.workflows.output.guarded import PAGE_MARKS, GuardedFolder

PAGE = "comparison.html"
MARKS = {
    "comparison.csv": ("structure", "metric", "method", "notice"),
    "tests.csv": ("structure", "metric", "statistic", "notice"),
    PAGE: PAGE_MARKS,
}
# Each gets a sentence at the top of the page.
HEADLINES = {AUROC, AVERAGE_PRECISION, "dice"}


def compare(results: Sequence[Path], output_dir: Path, names: Sequence[str] = (), by: Sequence[str] = ()) -> list[str]:
    """Write the tables, the figures and the page. Returns its notes and verdicts.

    Args:
        results: each method's output of `evaluate` or `crossvalidate`. A single one is described on its own.
        output_dir: where to write.
        names: of the methods, in place of their folders'.
        by: columns of their cases.csv to give results by.
    """
    (folder := GuardedFolder(output_dir)).require_free(MARKS)
    methods, by = read_methods(results, names), column_names(by)
    names, cases = [method.name for method in methods], _shared_cases(methods)
    if not cases:
        raise InputError(f"{results[0]} and the other results share no case; evaluate them on the same cases.")
    for column in by:
        if not any(isinstance(case.get(column), str) for case in cases):
            raise InputError(f"--by {column} names no column of groups in these results; add it with `evaluate --by`.")
    sections, notes = list(Sections(methods, by).of(cases)), list(_notes(methods, cases))
    verdicts = [
        verdict(measure, names, section.heading)
        for section in sections
        for measure in section.measures
        if measure.metric in HEADLINES or (measure.metric, section.structure) == ("false_positive", "lesions")
    ]
    figures = {
        f"{folder_name(stem)}.{suffix}": content
        for section in sections
        for stem, plot in section.plots.items()
        for suffix, content in (("png", plot.png), ("svg", plot.svg))
    }
    page = _page(methods, sections, notes, verdicts)
    folder.write({**figures, **_tables(names, sections, folder), PAGE: page})
    return notes + verdicts


def _shared_cases(methods: Sequence[Method]) -> list[Row]:
    """For each structure and case that all methods have, what any of them says of it."""
    keys = [key for key in methods[0].rows if all(key in method.rows for method in methods)]
    # Each table numbers its own patients, so only one may count: that which groups the most cases.
    numbers = [[method.rows[key].get(PATIENT, key[1]) for key in keys] for method in methods]
    patients = min(numbers, key=lambda own: len(set(own)))
    return [
        dict(ChainMap({PATIENT: patient}, *(dict(method.rows[key]) for method in methods)))
        for key, patient in zip(keys, patients, strict=True)
    ]


def _notes(methods: Sequence[Method], cases: Sequence[Row]) -> Iterator[str]:
    keys = [(case["structure"], case["case"]) for case in cases]
    for method in methods:
        if extra := len(method.rows) - len(keys):
            yield f"{method.name}: {extra} of its rows are left out, since another method lacks them."
        if seen := {key[1] for key in keys if method.rows[key].get(TRAINING_CASE)}:
            yield f"{method.name} was trained on {len(seen)} of these cases, which flatter it; they are shown apart."
        if method.lesions is None and any(structure == "lesions" for structure, _ in keys):
            yield f"{method.name} has no lesions.csv, so detection is left out; evaluate it again."
    if differing := [key[1] for key in keys if len({m.rows[key].get("true_lesions") for m in methods} - {None}) > 1]:
        yield f"The methods were scored against different true lesions, as in {differing[0]}; evaluate them alike."


def _page(methods: Sequence[Method], sections: list[Section], notes: list[str], verdicts: list[str]) -> str:
    known = ChainMap(*(method.summary for method in methods))
    tolerances = {name: f"{known[name]:g} mm" if name in known else "the chosen tolerance" for name in TOLERANCES}
    shown = {measure.metric for section in sections for measure in section.measures}
    return render(
        "comparison.html",
        methods=[method.name for method in methods],
        sections=sections,
        notes=notes,
        verdicts=verdicts,
        terms={n: term._replace(meaning=term.meaning.format(**tolerances)) for n, term in TERMS.items() if n in shown},
        data_url=data_url,
        p_text=p_text,
    )


def _tables(names: Sequence[str], sections: list[Section], folder: GuardedFolder) -> dict[str, str | None]:
    means, tests, volumes, groups = [], [], [], []
    for section in sections:
        key, cases = {"structure": section.structure}, {"cases": section.caveat}
        for measure in section.measures:
            means += [key | row | cases for row in _cells(measure, names)]
            tests += [key | row | cases for row in _tests(measure, names)]
        volumes += [key | {"method": n} | one | cases for n, one in zip(names, section.agreements, strict=False)]
        for (column, value), measures in section.groups.items():
            group = key | {"by": column, "group": value}
            groups += [group | row | cases for measure in measures for row in _cells(measure, names)]
    optional = {"volumes.csv": volumes, "groups.csv": groups}
    return {
        "comparison.csv": csv_text(means, ("structure", "metric", "method", "mean", "sd", "median", "n")),
        "tests.csv": csv_text(tests, ("structure", "metric", "test", "n", "statistic", "p")),
        **{name: csv_text(rows) if rows else None for name, rows in optional.items() if rows or folder.is_ours(name)},
    }


def _cells(measure: Measure, names: Sequence[str]) -> list[dict[str, Any]]:
    return [{"metric": measure.metric, "method": name} | cell for name, cell in zip(names, measure.cells, strict=True)]


def _tests(measure: Measure, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    key, ranks = {"metric": measure.metric, "n": measure.n}, measure.ranks
    if ranks and len(names) > 2:
        yield key | {"test": ranks.test, "statistic": ranks.statistic, "p": ranks.p}
    for pair in measure.differences:
        statistic = {"statistic": ranks.statistic} if ranks and ranks.test == pair.test else {}
        yield key | statistic | vars(pair) | {"method": names[pair.method], "against": names[pair.against]}
