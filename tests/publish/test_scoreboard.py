import re
from pathlib import Path

import pytest

from survmark.publish.book.scoreboard import scoreboard
from survmark.publish.book.takeaways import TAKEAWAYS
from survmark.publish.chapters import BookPage, Chapter
from survmark.publish.results import Claim, CohortSummary, Results

CHAPTER = Chapter(Path(__file__).with_name("tiny_chapter.py"))


def run(verdict, simulated):
    return BookPage(chapter=CHAPTER, page="page"), Results(
        cohorts=[CohortSummary(name="cohort", simulated=simulated, patients=9, events=5)],
        claims={"c": Claim(claim="It works", published="1", found="2", verdict=verdict)},
    )


@pytest.mark.parametrize(
    ("real", "twin", "verdict"),
    [
        (["does not hold"], "holds", "does not hold"),
        (["not testable", "holds"], "unclear", "holds"),
        (["holds", "does not hold"], "holds", "unclear cohorts disagree"),
        (["unclear", "does not hold"], "holds", "does not hold"),
        (["unclear"], "holds", "unclear"),
        (["not testable"], "holds", "holds in simulation only"),
        ([], "not testable", "not testable"),
    ],
)
def test_real_patients_decide_the_verdict(real, twin, verdict):
    table = scoreboard([*(run(found, False) for found in real), run(twin, True)])
    cell = re.search(r'data-label="Verdict">(.*?)</td>', table)[1]
    assert re.sub(r"<[^>]*>", "", cell) == verdict


@pytest.mark.parametrize(
    ("verdicts", "opening"),
    [
        (["holds"], "- Yes (cohort)."),
        (["unclear", "does not hold"], "- No (cohort)."),
        (["unclear"], "- Perhaps (cohort)."),
        (["holds", "does not hold"], "- It depends on the cohort. Yes (cohort). No (cohort)."),
        (["not testable"], "- Yes (in simulation)."),
    ],
)
def test_the_opening_follows_the_verdicts(monkeypatch, verdicts, opening):
    monkeypatch.setitem(TAKEAWAYS, "A study", {(CHAPTER.name, "c"): ("Yes", "No", "Perhaps")})
    board = scoreboard([*(run(verdict, False) for verdict in verdicts), run("holds", True)])
    assert board.startswith(f"## What to take from the studies\n\n**A study**\n\n{opening}\n")


def test_a_claim_left_to_simulation_keeps_the_real_cohorts_reason():
    board = scoreboard([run("not testable", False), run("holds", True)])
    assert "not testable" in re.search(r'data-label="Found[^>]*>(.*?)</td>', board)[1]
