"""The speed targets, each judged on its worst input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.results import FIRST_RELEASE, NOT_RUN, OLDER_PAGES, OURS, Row
from benchmarks.units import duration, factor

COMPILED = ("R coxph.fit", "PyPI coxph_fit", "PyPI coxph_fit_raw")
MET, MISSED, UNKNOWN = "met", "**not met**", "not measured"


class Verdict(NamedTuple):
    measured: str
    outcome: str


@dataclass(frozen=True)
class Faster:
    """We must be at least ``times`` as fast as the fastest of ``peers``, on every input."""

    text: str
    suite: str
    work: str
    peers: Sequence[str]
    times: float

    def judge(self, rows: list[Row]) -> Verdict:
        rows = [row for row in rows if row.program in (OURS, *self.peers)]
        if fault := next((row for row in rows if row.is_fault), None):
            return Verdict(f"{fault.program}, {fault.input}: {fault.note}", MISSED)
        ratios = speed_ups(rows)
        if not ratios:
            return Verdict("", UNKNOWN)
        worst = min(ratios, key=ratios.__getitem__)
        measured = factor(ratios[worst])
        if len(ratios) > 1:
            sizes_differ = len({work for work, _ in ratios}) > 1
            case = worst[0].rpartition(", ")[2] if sizes_differ else worst[1]
            measured += f" ({case}) to {factor(max(ratios.values()))}"
        if ratios[worst] < self.times:
            return Verdict(measured, MISSED)
        # The peer that is absent might have been the fastest.
        absent = sorted({row.program for row in rows if row.note == NOT_RUN})
        return Verdict(measured, f"{MET}, without {' and '.join(absent)}" if absent else MET)


@dataclass(frozen=True)
class Within:
    """Every input (or the one named) must take under ``seconds``, and ``megabytes`` if given."""

    text: str
    suite: str
    work: str
    seconds: float
    megabytes: float | None = None
    input: str | None = None

    def judge(self, rows: list[Row]) -> Verdict:
        rows = [row for row in rows if self.input in (None, row.input)]
        if not rows:
            return Verdict("", UNKNOWN)
        if broken := next((row for row in rows if row.seconds is None), None):
            return Verdict(broken.note, MISSED)
        slowest = max(row.seconds or 0 for row in rows)
        measured, met = duration(slowest), slowest < self.seconds
        if self.megabytes:
            largest = max(row.megabytes or 0 for row in rows)
            measured, met = f"{measured}, {largest:,.0f} MB", met and largest < self.megabytes
        return Verdict(measured, MET if met else MISSED)


def speed_ups(rows: Sequence[Row]) -> dict[tuple[str, str], float]:
    """For each work and input, the fastest peer's time over ours."""
    ours = {(row.work, row.input): row.seconds for row in rows if row.program == OURS}
    ratios: dict[tuple[str, str], float] = {}
    for row in rows:
        case = row.work, row.input
        if row.program != OURS and row.seconds and (seconds := ours.get(case)):
            ratios[case] = min(row.seconds / seconds, ratios.get(case, float("inf")))
    return ratios


def verdict(target: Faster | Within, rows: Sequence[Row]) -> Verdict:
    """Judge a target on the rows of its suite."""
    return target.judge([row for row in rows if row.work.startswith(target.work)])


_FITTER = "the fastest compiled fitter"
_ONE_FIT = "`fit_cox`, 236"
TARGETS = (
    *(
        Faster(
            f"The whole `{name}` job: 20× a plain R script",
            "jobs",
            f"The `{name}`",
            ["R jobs.R"],
            20,
        )
        for name in ("marker", "compare")
    ),
    *(
        Faster(f"{work}{more}: {times}× the first release", "release", work, [FIRST_RELEASE], times)
        for work, more, times in (
            ("`compare`, 600 × 50", " with gaps, as a command", 3),
            ("First `compare`, 150 × 4", ", compiling included", 2),
            ("A nearly empty chapter", "", 2),
            ("`survmark predict`, a million patients", "", 2),
        )
    ),
    Faster(
        "`survmark predict`, one patient: 0.63× the speed of importing pandas",
        "release",
        "`survmark predict`, one",
        ["import pandas"],
        1 / 1.6,
    ),
    *(
        Faster(
            f"Fits in a loop, {size}: 5× {_FITTER}", "fits", f"Fit in a loop, {size}", COMPILED, 5
        )
        for size in ("236 × 12", "412 × 18")
    ),
    Faster("One `fit_cox`, 236 × 12: 30× lifelines", "fits", _ONE_FIT, ["lifelines"], 30),
    Faster("One `fit_cox`, 236 × 12: faster than R's `coxph`", "fits", _ONE_FIT, ["R coxph"], 1),
    Faster(f"`fit_cox`, 200,000 × 20: 3× {_FITTER}", "fits", "`fit_cox`, 200,000", COMPILED, 3),
    Faster(f"`screen`, 1,574 × 22,277: 20× a loop over {_FITTER}", "screen", "", COMPILED, 20),
    Faster("`nested_cv`, 509 × 18: 20× loops in R", "nested", "", ["R nested_cv.R"], 20),
    Faster(
        "`block_selection`, 236 × 42: 20× loops in R", "blocks", "", ["R block_selection.R"], 20
    ),
    Faster(f"One swarm: 10× a fit for each step by {_FITTER}", "swarm", "", COMPILED, 10),
    *(
        Faster(
            f"Tuned `{name}`, 600 × 50 to 10,000: 5× `cv.glmnet`",
            "penalised",
            f"Tuned `{name}`",
            ["R cv.glmnet"],
            5,
        )
        for name in ("lasso", "ridge")
    ),
    *(
        Faster(f"`{name}` on two cores: 1.7× one", "cores", f"`{name}`", ["one core"], 1.7)
        for name in ("nested_cv", "block_selection", "swarm_search")
    ),
    *(
        Within(
            f"`{name}`, {patients:,} patients: under 10 s and 200 bytes each",
            "measures",
            f"`{name}`, {patients:,} ",
            10,
            200 * patients / 1e6,
        )
        for name, patients in (("concordance", 1_000_000), ("mean_auc", 100_000))
    ),
    Within("`import survmark`: under 1.5 s", "commands", "`import survmark`", 1.5),
    Within("`survmark --help`: under 0.5 s", "commands", "`survmark --help`", 0.5),
    Within("First use of every kernel: under 60 s", "compilation", "", 60, input="empty cache"),
    Within("Later use compiles nothing", "compilation", "", 60, input="cached"),
    Faster(f"{OLDER_PAGES}: 1.5× their first speed", "book", OLDER_PAGES, [FIRST_RELEASE], 1.5),
    Within("The book: under 10 minutes", "book", "`survmark book`", 600),
    *(
        Within(f"The quick book, {cache}: under 3 minutes", "quick_book", "`", 180, input=cache)
        for cache in ("empty cache", "cached")
    ),
)
