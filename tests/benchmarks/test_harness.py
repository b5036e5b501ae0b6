"""The benchmark's logic: who gets a time, which targets are met, and what is saved."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import survmark
from benchmarks import __main__ as command
from benchmarks.cases import FAMILIES
from benchmarks.clock import Measured, measure
from benchmarks.inputs import Shape, draw, kinds
from benchmarks.launch import launch
from benchmarks.page import speed_page
from benchmarks.race import race
from benchmarks.results import DIFFERS, FAILED, NOT_RUN, REFUSED, Row, Run, read_runs
from benchmarks.targets import MET, MISSED, UNKNOWN, Faster, Within, verdict

FIVE_TIMES = Faster("5×", "fits", "Fit", ["a", "b"], 5)


def raced(peer):
    ours = Measured(1.0, 0.0, [0.5, -0.25, np.nan])
    return list(race("Fit", "plain", ours, {"a": peer}, 1e-3))


@pytest.mark.parametrize(
    "answer", [[0.5, 0.25, np.nan], [0.5, np.nan, np.nan], [0.5, -0.25, 0], [0.5, -0.25], None]
)
def test_a_peer_with_another_answer_gets_no_time_and_the_target_is_missed(answer):
    rows = raced(lambda: Measured(100.0, answer=answer))
    assert rows[1] == Row("Fit", "plain", "a", note=DIFFERS)
    assert verdict(FIVE_TIMES, rows).outcome == MISSED


def test_a_peer_with_the_same_answer_is_timed():
    rows = raced(lambda: Measured(100.0, answer=[0.5005, -0.25, np.nan]))
    assert verdict(FIVE_TIMES, rows) == ("100×", MET)


def test_an_absent_peer_is_reported_and_settles_nothing():
    rows = raced(lambda: __import__("no_such_peer"))
    assert rows[1].note == NOT_RUN
    assert verdict(FIVE_TIMES, rows).outcome == UNKNOWN
    assert verdict(FIVE_TIMES, [*rows, Row("Fit", "plain", "b", 9.0)]).outcome == "met, without a"


def test_a_ratio_is_judged_on_the_fastest_peer_and_the_worst_input():
    times = {"plain": (1, 8, 30), "heavy ties": (2, 40, 9.98)}
    rows = [
        Row("Fit", kind, program, seconds)
        for kind, each in times.items()
        for program, seconds in zip(("survmark", "a", "b"), each, strict=True)
    ]
    assert verdict(FIVE_TIMES, rows) == ("4.9× (heavy ties) to 8.0×", MISSED)


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        (Row("C", "ties", seconds=9, megabytes=90), MET),
        (Row("C", "ties", seconds=11, megabytes=90), MISSED),
        (Row("C", "ties", seconds=9, megabytes=110), MISSED),
        (Row("C", "ties", note=FAILED), MISSED),
    ],
)
def test_a_limit_holds_for_time_and_memory_on_every_input(row, outcome):
    rows = [Row("C", "plain", seconds=1, megabytes=1), row]
    assert verdict(Within("", "measures", "C", 10, 100), rows).outcome == outcome


def test_the_page_marks_a_miss_and_prints_a_lost_case():
    rows = [Row("`screen`", "plain", seconds=2), Row("`screen`", "plain", "R coxph.fit", 1)]
    page = speed_page({"screen": Run("A machine.", "2000-01-01", rows)})
    target = next(line for line in page.splitlines() if line.startswith("| `screen`, 1,574"))
    assert target.endswith("| 0.5× | **not met** |")
    assert "| R coxph.fit | 0.5× |" in page


def test_only_the_named_suites_rows_are_replaced(tmp_path, monkeypatch):
    def run_with(row, *arguments):
        suite = SimpleNamespace(run=lambda smoke: [row], use_every_kernel=lambda: None)
        monkeypatch.setattr(command, "import_module", lambda name: suite)
        monkeypatch.setattr(sys, "argv", ["benchmarks", "--out", str(tmp_path), *arguments])
        return command.main()

    monkeypatch.setattr(command.os, "environ", dict(command.os.environ))
    monkeypatch.setattr(command, "describe_machine", lambda: "A machine.")
    old, new = Row("Work", "plain", seconds=2.0), Row("Work", "plain", note=FAILED)
    assert run_with(old, "--only", "fits", "screen") == 0
    assert run_with(new, "--only", "screen") == 1
    run_with(new, "--only", "fits", "--smoke")
    runs = read_runs(tmp_path / "speed.json")
    assert (runs["fits"].rows, runs["screen"].rows) == ([old], [new])
    assert (tmp_path / "speed.md").read_text("utf-8") == speed_page(runs)


def test_memory_is_that_of_the_case_alone(tmp_path):
    large = measure(lambda: np.ones(25_000_000), budget=0, answer=len)
    assert large.answer == 25_000_000
    assert 180 < large.megabytes < 250
    assert measure(lambda: None, budget=0).megabytes < 20
    assert launch(sys.executable, "-S", "-c", "", cwd=tmp_path).megabytes < 40


def test_a_refusal_and_a_crash_are_told_apart(tmp_path):
    assert measure(lambda: int("x")).note == REFUSED
    assert measure(lambda: 1 / 0).note == FAILED
    assert launch(sys.executable, "-c", "1 / 0", cwd=tmp_path).note == FAILED


def test_each_hard_input_is_hard_in_the_way_that_it_is_named():
    cohorts = {kind: draw(shape) for kind, shape in kinds(Shape(1000, 3)).items()}
    assert len(np.unique(cohorts["plain"].time)) > 990
    assert len(np.unique(cohorts["heavy ties"].time)) <= 10
    assert len(cohorts["many strata"].outcome.stratum_labels) == 40
    assert cohorts["rare events"].event.sum() == 100
    assert np.corrcoef(cohorts["strong correlation"].values).min() > 0.87


def test_every_top_level_name_is_timed():
    timed = {
        name.partition("(")[0].partition(".")[0] for family in FAMILIES for name in family.cases
    }
    # `load_cohort` has rows of its own, and the other two do no work on data.
    assert set(survmark.__all__) - timed == {"load_cohort", "Strategy", "use_cluster"}


def test_a_commands_memory_counts_a_child_that_it_never_waits_for(tmp_path):
    child = "import sys; held = b'x' * 100_000_000; print(flush=True); sys.stdin.read()"
    parent = (
        "import subprocess as s, sys, time;"
        f"child = s.Popen([sys.executable, '-S', '-c', {child!r}], stdin=s.PIPE, stdout=s.PIPE);"
        "child.stdout.readline(); time.sleep(2)"
    )
    assert launch(sys.executable, "-S", "-c", parent, cwd=tmp_path).megabytes > 100
