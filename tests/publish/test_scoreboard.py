import re
from pathlib import Path

import pytest

from survmark.publish.book.scoreboard import scoreboard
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
        (["holds", "does not hold"], "holds", "unclear"),
        (["not testable"], "holds", "holds in simulation only"),
        ([], "not testable", "not testable"),
    ],
)
def test_real_patients_decide_the_verdict(real, twin, verdict):
    table = scoreboard([*(run(found, False) for found in real), run(twin, True)])
    cell = re.search(r'data-label="Verdict">(.*?)</td>', table)[1]
    assert re.sub(r"<[^>]*>", "", cell) == verdict
