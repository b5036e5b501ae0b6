"""Gather every page's claims into the book's scoreboard."""

from itertools import groupby

from survmark.publish.chapters import BookPage
from survmark.publish.markup import grid_html, text, verdict_html
from survmark.publish.results import Claim, Results

_HEADER = ["Claim", "Published", "Real cohort", "Simulated twin", "Verdict"]
Finding = tuple[str, Claim]  # the cohort's name, and what was found in it


def scoreboard(finished: list[tuple[BookPage, Results]]) -> str:
    """Markdown with one table for each chapter that makes claims."""
    sections = []
    if any(results.claims and page.lightened(results.parameters) for page, results in finished):
        sections.append("**This is a quick build.** The full settings may give other verdicts.\n")
    for chapter, group in groupby(finished, key=lambda pair: pair[0].chapter):
        runs = [(page, results) for page, results in group if results.claims]
        if not runs:
            continue
        names = dict.fromkeys(name for _, results in runs for name in results.claims)
        rows = [_row(name, [results for _, results in runs]) for name in names]
        table = [column for column in zip(_HEADER, *rows, strict=True) if set(column[1:]) != {"–"}]
        header, *rows = map(list, zip(*table, strict=True))
        links = ", ".join(
            f"[{_cohort(results)}](chapters/{page.page}.ipynb)" for page, results in runs
        )
        sections.append(
            f"## {chapter.title}\n\nResults in full: {links}.\n\n{grid_html(header, rows)}\n"
        )
    return "\n".join(sections) or "No chapter has made a claim yet.\n"


def _row(name: str, runs: list[Results]) -> list[str]:
    real: list[Finding] = []
    simulated: list[Finding] = []
    for results in runs:
        if name in results.claims:
            is_real = results.cohorts and not results.cohorts[0].simulated
            (real if is_real else simulated).append((_cohort(results), results.claims[name]))
    first = (real + simulated)[0][1]
    # A lone cohort's verdict is the last column's, and is not shown twice.
    cells = [_cell(real, badged=len(_tested(real)) > 1), _cell(simulated, bool(_tested(real)))]
    return [first.claim, first.published, *cells, _verdict(real, simulated)]


def _tested(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding[1].verdict != "not testable"]


def _cell(findings: list[Finding], badged: bool) -> str:
    lines = [
        (f"*{cohort}:* " if len(findings) > 1 else "")
        + claim.found
        + (f" {verdict_html(claim.verdict)}" if badged else "")
        for cohort, claim in _tested(findings) or findings[:1]
    ]
    return "<br>".join(lines) or "–"


def _verdict(real: list[Finding], simulated: list[Finding]) -> str:
    """Real patients decide. A simulation, which holds only what was put in, is a fallback."""
    verdicts = {claim.verdict for _, claim in _tested(real) or _tested(simulated)}
    if not verdicts:
        return verdict_html("not testable")
    badge = verdict_html(verdicts.pop() if len(verdicts) == 1 else "unclear")
    return badge if _tested(real) else f"{badge} in simulation only"


def _cohort(results: Results) -> str:
    return " and ".join(text(cohort.name) for cohort in results.cohorts) or "simulation"
