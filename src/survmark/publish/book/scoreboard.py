"""Gather every page's claims into the book's scoreboard."""

from collections import Counter
from typing import NamedTuple

from survmark.publish.book.takeaways import TAKEAWAYS
from survmark.publish.chapters import BookPage
from survmark.publish.markup import text, verdict_html
from survmark.publish.results import Claim, Results, Verdict
from survmark.publish.verdicts import RULE, claims_html

_DECIDED = ("holds", "does not hold")


class _Finding(NamedTuple):
    cohort: str
    real: bool
    claim: Claim


class _Row(NamedTuple):
    """One claim, with what each page found for it."""

    findings: list[_Finding]

    @property
    def tested(self) -> list[_Finding]:
        return [found for found in self.findings if found.claim.verdict != "not testable"]

    @property
    def judges(self) -> list[_Finding]:
        """Real patients decide. A simulation, which holds only what was put in, is a fallback."""
        return [found for found in self.tested if found.real] or self.tested

    @property
    def decided(self) -> set[Verdict]:
        return {found.claim.verdict for found in self.judges} & {*_DECIDED}

    @property
    def verdict(self) -> Verdict:
        """A cohort too small to tell does not outvote one that can."""
        if len(self.decided) == 1:
            return self.decided.pop()
        return "unclear" if self.judges else "not testable"


def scoreboard(finished: list[tuple[BookPage, Results]]) -> str:
    """Markdown: what to take from each study, then a table for each chapter that makes claims."""
    runs = [(page, results) for page, results in finished if results.claims]
    if not runs:
        return "No chapter has made a claim yet.\n"
    rows: dict[tuple[str, str], _Row] = {}
    for page, results in runs:
        real = bool(results.cohorts) and not results.cohorts[0].simulated
        for name, claim in results.claims.items():
            row = rows.setdefault((page.chapter.name, name), _Row([]))
            row.findings.append(_Finding(_cohort_names(results), real, claim))

    quick = any(page.lightened(results.parameters) for page, results in runs)
    parts = ["**This is a quick build.** The full settings may give other verdicts."] * quick
    parts += [
        *_takeaways(rows),
        "## How claims are judged",
        RULE,
        _verdict_counts(list(rows.values())),
    ]
    for name, title in {page.chapter.name: page.chapter.title for page, _ in runs}.items():
        links = [
            f"[{_cohort_names(results)}](chapters/{page.page}.ipynb){_events(results)}"
            for page, results in runs
            if page.chapter.name == name
        ]
        table = claims_html(
            [_row_cells(row) for (chapter, _), row in rows.items() if chapter == name]
        )
        parts += [f"## {title}", f"Results in full: {', '.join(links)}.", table]
    return "\n\n".join(parts) + "\n"


def _takeaways(rows: dict[tuple[str, str], _Row]) -> list[str]:
    parts = []
    for study, claims in TAKEAWAYS.items():
        lines = [
            _takeaway(rows[key], *sentences)
            for key, sentences in claims.items()
            if key in rows and rows[key].judges
        ]
        if lines:
            parts += [f"**{study}**", "\n".join(lines)]
    return parts and ["## What to take from the studies", *parts]


def _takeaway(row: _Row, holds: str, fails: str, unclear: str) -> str:
    def cohorts(verdict: str) -> str:
        return ", ".join(found.cohort for found in row.judges if found.claim.verdict == verdict)

    if len(row.decided) > 1:
        against = cohorts("does not hold")
        return f"- It depends on the cohort. {holds} ({cohorts('holds')}). {fails} ({against})."
    sentence = {"holds": holds, "does not hold": fails}.get(row.verdict, unclear)
    return f"- {sentence} ({cohorts(row.verdict) if row.judges[0].real else 'in simulation'})."


def _verdict_counts(rows: list[_Row]) -> str:
    real = Counter(row.verdict for row in rows if row.judges and row.judges[0].real)
    untested = sum(not row.judges for row in rows)
    return (
        "Real patients decide, and a simulation only where none can. Where cohorts differ, one "
        "that is unclear gives way to one that is not, and two that disagree make the verdict "
        f"unclear. Of {len(rows)} claims, real patients judge {real.total()} (holds: "
        f"{real['holds']}; does not hold: {real['does not hold']}; unclear: {real['unclear']}). "
        f"Simulation judges {len(rows) - real.total() - untested}, which need something that no "
        "real cohort here records, such as which markers truly matter."
        + f" The other {untested} cannot be tested, for the reason in each row."
        * bool(untested)
    )


def _row_cells(row: _Row) -> tuple[Claim, str, str]:
    # Where no real cohort can test the claim, the first one says why.
    real = any(found.real for found in row.tested)
    excuse = [] if real else [found for found in row.findings if found.real][:1]
    shown = [*excuse, *sorted(row.tested, key=lambda found: not found.real)] or row.findings[:1]
    lines = [
        f"*{found.cohort}:* {found.claim.found} {verdict_html(found.claim.verdict)}"
        for found in shown
    ]
    badge = verdict_html(row.verdict)
    if len(row.decided) > 1:
        badge += " cohorts disagree"
    elif row.judges and not real:
        badge += " in simulation only"
    found = "<br>".join(lines) if len(shown) > 1 else shown[0].claim.found
    return (row.judges or shown)[0].claim, found, badge


def _cohort_names(results: Results) -> str:
    return " and ".join(text(cohort.name) for cohort in results.cohorts) or "simulation"


def _events(results: Results) -> str:
    events = sum(cohort.events for cohort in results.cohorts)
    return f" ({events:,} events)" if events else ""
