"""Lay the saved runs out as the Markdown that the book's benchmark page includes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from benchmarks.results import OURS, Row, Run
from benchmarks.targets import TARGETS, speed_ups, verdict
from benchmarks.units import duration, factor, rounded

Runs = Mapping[str, Run]
Key = TypeVar("Key")

_RACES = ("fits", "screen", "nested", "blocks", "swarm", "mice", "penalised", "cores", "release")
_COMMANDS = ("commands", "compilation", "quick_book", "book")
_KINDS = {
    "plain": "Plain",
    "heavy ties": "Ties",
    "many strata": "Strata",
    "rare events": "Rare",
    "strong correlation": "Correlated",
}
_INPUTS = {"small": "Small", **_KINDS, "10× patients": "10× patients", "10× markers": "10× markers"}
_CHAPTER_INPUTS = ("quick book", "full book", "10× patients")


def speed_page(runs: Runs) -> str:
    """Targets, peers, functions, commands and chapters, then the method and the machines."""
    sections = [
        "### Targets\n\nEach is judged on its worst input. A size is patients × variables.",
        targets_table(runs),
        *_peers([row for row in _rows(runs, "jobs", *_RACES, "book") if row.input in _KINDS]),
        *_functions(_rows(runs, "functions"), _rows(runs, "measures")),
        *_commands(_rows(runs, "jobs", *_COMMANDS)),
        *_chapters(_rows(runs, "quick_book", "book", "chapters")),
        (Path(__file__).parent / "method.md").read_text("utf-8").strip(),
        "### Hardware and versions",
        *_machines(runs),
    ]
    return "\n\n".join(sections) + "\n"


def targets_table(runs: Runs) -> str:
    lines = [[each.text, *verdict(each, _rows(runs, each.suite))] for each in TARGETS]
    return _table(["Target", "Measured", "Result"], lines, left=3)


def cell(row: Row) -> str:
    return row.note or duration(row.seconds or 0)


def _peers(rows: list[Row]) -> list[str]:
    lines = []
    for work, group in _grouped(rows, lambda row: row.work).items():
        for program, own in _grouped(group, lambda row: row.program).items():
            if program == OURS:
                lines.append([f"**{work}**", *_across(own, _KINDS, cell)])
            else:
                ratios = speed_ups([row for row in group if row.program in (OURS, program)])
                lines.append([program, *_across(own, _KINDS, lambda r, x=ratios: _ratio(r, x))])
    opening = (
        "### Against other programs\n\nA bold row is survmark's time. The rows below it say how "
        "many times as long each peer takes, so a figure under 1× is a case that survmark loses."
    )
    return [opening, _table(["Work", *_KINDS.values()], lines)] if lines else []


def _ratio(row: Row, ratios: Mapping[tuple[str, str], float]) -> str:
    return row.note or factor(ratios[row.work, row.input])


def _functions(rows: list[Row], measures: list[Row]) -> list[str]:
    sections = []
    families = _grouped(rows, lambda row: row.work.partition(": ")[0])
    for title, family in (families | {"Very many patients": measures}).items():
        inputs = {key: name for key, name in _INPUTS.items() if key in {r.input for r in family}}
        lines = [
            [work.split(": ")[-1], *_across(own, inputs, _milliseconds), _memory(own)]
            for work, own in _grouped(family, lambda row: row.work).items()
        ]
        sections += [f"**{title}**", _table(["Function", *inputs.values(), "MB"], lines)] * bool(
            lines
        )
    opening = (
        "### Functions\n\nMilliseconds for one call, and the most memory that any input needed. "
        "*Refused* means an error that says why the input has no answer."
    )
    return [opening, *sections] if sections else []


def _commands(rows: list[Row]) -> list[str]:
    lines = [
        [r.work, r.input, cell(r), _memory([r])]
        for r in rows
        if r.input not in (*_CHAPTER_INPUTS, *_KINDS)
    ]
    return ["### Commands", _table(["Command", "Input", "Time", "MB"], lines, left=2)] * bool(lines)


def _chapters(rows: list[Row]) -> list[str]:
    pages = _grouped((row for row in rows if row.input in _CHAPTER_INPUTS), lambda row: row.work)
    lines = [
        [f"`{page}`", *_across(own, _CHAPTER_INPUTS, cell), _memory(own)]
        for page, own in sorted(pages.items())
    ]
    opening = (
        "### Chapters\n\nEach page's time on one core in the two builds, then `survmark run` at "
        "the quick settings on a file with tied times, strata and about ten times the usual "
        "patients: 2,400 to 5,740, and 4,000 × 7,000 for the two genome-wide chapters."
    )
    header = ["Page", "Quick book", "Full book", "10× patients", "MB"]
    return [opening, _table(header, lines)] if lines else []


def _machines(runs: Runs) -> list[str]:
    by_machine: dict[str, list[str]] = {}
    for name, run in runs.items():
        by_machine.setdefault(f"{run.machine} Measured on {run.date}", []).append(f"`{name}`")
    return [f"{machine}: {', '.join(names)}." for machine, names in by_machine.items()]


def _rows(runs: Runs, *suites: str) -> list[Row]:
    return [row for name in suites if name in runs for row in runs[name].rows]


def _grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups: dict[Key, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _across(rows: list[Row], inputs: Iterable[str], show: Callable[[Row], str]) -> list[str]:
    shown = {row.input: show(row) for row in rows}
    return [shown.get(name, "") for name in inputs]


def _milliseconds(row: Row) -> str:
    return row.note or rounded(1000 * (row.seconds or 0))


def _memory(rows: list[Row]) -> str:
    peaks = [row.megabytes for row in rows if row.megabytes is not None]
    return f"{max(peaks):,.0f}" if peaks else ""


def _table(header: Sequence[str], lines: Iterable[Sequence[str]], left: int = 1) -> str:
    rule = ["---" if column < left else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *lines))
