import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.describe import cohort_table


def test_cohort_table_by_hand():
    frame = pd.DataFrame(
        {
            "time": [1, 1, 1, 6, 8, 9],
            "event": [1, 1, 1, 0, 0, 0],
            "age": [4.0, 5.0, 6.5, 7.0, 8.0, 9.5],
            "grade": [1, 2, None, 2, 2, 1],
            "site": ["left", "right", "left", "left", "left", "left"],
        }
    )
    cohort = Cohort(
        frame, time="time", event="event", markers=(), clinical=["age", "grade", "site"]
    )
    cohort = cohort.labelled(time_unit="years")
    parts = cohort, cohort.take([0, 1, 2]), cohort.take([3, 4, 5])
    table = pd.concat(map(cohort_table, parts), axis=1).fillna("0 (0%)")
    assert table.T.reset_index(drop=True).to_dict("list") == {
        "Patients": ["6", "3", "3"],
        "Events": ["3 (50%)", "3 (100%)", "0 (0%)"],
        "Median follow-up, years": ["8", "not reached", "8"],
        "age, median (quartiles)": ["6.75 (5.38 to 7.75)", "5 (4.5 to 5.75)", "8 (7.5 to 8.75)"],
        "grade: 1": ["2 (33%)", "1 (33%)", "1 (33%)"],
        "grade: 2": ["3 (50%)", "1 (33%)", "2 (67%)"],
        "grade: missing": ["1 (17%)", "1 (33%)", "0 (0%)"],
        "site: left": ["5 (83%)", "2 (67%)", "3 (100%)"],
        "site: right": ["1 (17%)", "1 (33%)", "0 (0%)"],
    }
