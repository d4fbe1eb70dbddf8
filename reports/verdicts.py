"""A comparison's outcome in one sentence."""

from __future__ import annotations

import math
from collections.abc import Sequence

from zonehop.metrics.measures import Difference, Measure
from zonehop.reports.glossary import TERMS

FEWEST_CASES = 6  # with fewer, even winning every case happens by chance over 5% of the time


def p_text(p: float) -> str:
    """A p value as journals print it."""
    return "–" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def verdict(measure: Measure, methods: Sequence[str], heading: str) -> str:
    """Whether the method that leads is shown to be better than the others, by how much, and how surely."""
    term, means = TERMS[measure.metric], [cell["mean"] for cell in measure.cells]
    subject = f"{term.label}, {heading}"
    if len(methods) == 1:
        interval = _interval(measure.cells[0]["low"], measure.cells[0]["high"], term.digits)
        return f"{subject}: {means[0]:.{term.digits}f}{interval}, n = {measure.n}."
    if math.isclose(min(means), max(means)):
        return f"{subject}: the methods are level, at {means[0]:.{term.digits}f} (n = {measure.n})."
    sign = 1 if term.higher_is_better else -1
    best, *others = sorted(range(len(methods)), key=lambda method: -sign * means[method])
    pairs = {other: next(d for d in measure.differences if {d.method, d.against} == {best, other}) for other in others}
    # A rank test can be significant against the mean, so the interval must agree with it.
    sure = [other for other, pair in pairs.items() if pair.is_significant and pair.low * pair.high > 0]
    beaten = sure if measure.n >= FEWEST_CASES else []
    unsure = _listed([methods[other] for other in others if other not in beaten], "or")
    nearest = (beaten or others)[0]
    lead = _lead(pairs[nearest], methods[nearest], sign if pairs[nearest].method == best else -sign, measure)
    if not beaten:
        return f"{subject}: {methods[best]} is not shown to be better than {unsure}; {lead}."
    worse = _listed([methods[other] for other in beaten], "and")
    rest = f", but not shown to be better than {unsure}" if unsure else ""
    return f"{subject}: {methods[best]} is better than {worse}{rest}; {lead}."


def _lead(pair: Difference, rival: str, sign: int, measure: Measure) -> str:
    """`sign` turns the difference so that a lead is positive."""
    if math.isclose(pair.difference, 0, abs_tol=1e-9):
        return f"it is level with {rival}, n = {measure.n}"
    digits, p = TERMS[measure.metric].digits, p_text(pair.p_holm)
    low, high = sorted((sign * pair.low, sign * pair.high))
    test = "too few cases to tell" if measure.n < FEWEST_CASES or p == "–" else f"p {p}" if "<" in p else f"p = {p}"
    return (
        f"it leads {rival} by {abs(pair.difference):.{digits}f}{_interval(low, high, digits)}, {test}, n = {measure.n}"
    )


def _interval(low: float, high: float, digits: int) -> str:
    return "" if math.isnan(low) else f" (95% interval {low:z.{digits}f} to {high:z.{digits}f})"


def _listed(names: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
