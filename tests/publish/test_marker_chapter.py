import re

import docx
import numpy as np
import pandas as pd
import pytest

from survmark import Cohort, marker_effects
from tests.publish.chapters import run_chapter


def run(folder, frame, **given):
    columns = dict(time="t", event="status", repeats=1)
    out, values = run_chapter("marker", folder, frame, **columns | given)
    report = (out / "report.html").read_text(encoding="utf-8")
    # The folded code holds every sentence that the chapter could write.
    return out, values, re.sub(r'(?s)<div class="code">.*?</pre>', "", report)


def test_an_untidy_trial_gets_the_right_answer_for_each_marker(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 4)), columns=["age", "<b>x</b>", "noise", "bowl"])
    frame = frame.assign(arm=rng.choice(["drug", "none"], 500), same=1, site=frame.index % 3)
    frame["type"] = rng.choice(["a", "b", "c"], 500)
    score = frame["<b>x</b>"] * (frame["arm"] == "none") + 0.5 * frame["bowl"] ** 2 + frame["age"]
    times = rng.exponential(size=(3, 500)) * [np.exp(-score), np.full(500, 3), np.full(500, 3)]
    frame = frame.assign(t=times.min(axis=0), status=np.array([1, 2, 0])[times.argmin(axis=0)])
    frame.loc[::9, "age"] = frame.loc[::7, "<b>x</b>"] = frame.loc[::4, "noise"] = np.nan
    roles = dict(markers=["<b>x</b>", "noise", "bowl", "type", "same"], clinical=["age"])
    roles |= dict(strata="site", competing=[2], event_value=1)
    extras = dict(treatment="arm", subgroups=["age > 0"], find_cut=True, cuts={"noise": 0})
    out, values, report = run(tmp_path, frame, **roles, **extras, imputations=5)

    expected = marker_effects(Cohort(frame, time="t", event="status", **roles), imputations=5)
    assert values["hazard_ratio"]["value"]["noise"] == pytest.approx(
        expected.loc["noise", "hazard_ratio"]
    )
    for words in (
        "clear evidence that &lt;b&gt;x&lt;/b&gt; is prognostic",
        "too little evidence to say whether noise is prognostic",
        "measured in only 375 of the 500 patients",
        "evidence that bowl is prognostic",
        "The effect of same cannot be estimated",
        "There is evidence that the effect of arm depends on it",
    ):
        assert words in report
    assert report.count("measured in only") == 1
    assert values["curved"]["value"] == ["bowl"]
    word = " ".join(part.text for part in docx.Document(out / "manuscript.docx").paragraphs)
    assert "cause-specific" in word and "imputed 5 times" in word and "Aalen-Johansen" in word


def test_a_tiny_cohort_with_one_mutation_and_nothing_else_still_gets_a_report(tmp_path):
    frame = pd.DataFrame({"t": np.arange(1.0, 17), "status": [1, 0] * 8})
    frame["mutated"] = frame.index.isin([9, 11, 15]).astype(int)
    out, _, report = run(tmp_path, frame, markers="mutated", find_cut=True)
    assert "its ratio has no finite estimate" in report
    checklist = pd.read_csv(out / "tables" / "remark.csv", index_col=0)
    assert checklist.loc[17].iloc[-1] == "For the author to write"
