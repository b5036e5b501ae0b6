"""A table as people keep it gives the clean table's result, or an error that names the remedy."""

import numpy as np
import pandas as pd
import pytest

from survmark import Cohort, fit_cox, load_cohort, read_cohort
from survmark.cohort.describe import cohort_table, columns_table
from survmark.cohort.suspects import codes_apart
from survmark.datasets.bundled import COHORTS

RNG, N = np.random.default_rng(1), 90
CLEAN = pd.DataFrame(
    {
        "weeks": RNG.uniform(1, 200, N).round(1),
        "relapse": RNG.integers(0, 2, N),
        "age": RNG.integers(30, 85, N),
        "nodes": RNG.poisson(3, N),
        "psa": RNG.lognormal(1, 0.5, N).round(2),
        "stain": RNG.choice(["negative", "positive"], N),
    }
)
ROLES = dict(time="weeks", event="relapse", clinical=["age", "nodes"], markers=["psa", "stain"])
EVENT, SOME = CLEAN["relapse"] == 1, np.arange(N) % 15 == 4


@pytest.fixture
def read(tmp_path):
    def read(frame=CLEAN, **keywords):
        frame.to_csv(tmp_path / "clinic.csv", index=False)
        return read_cohort(tmp_path / "clinic.csv", **ROLES | keywords)

    return read


def is_clean(cohort):
    clean = Cohort(CLEAN, **ROLES)
    parts = ("time", "event", "values")
    return all(np.array_equal(getattr(cohort, part), getattr(clean, part)) for part in parts)


def planted(name, value, where=SOME):
    return CLEAN.assign(**{name: CLEAN[name].astype(object).mask(where, value)})


@pytest.mark.parametrize("signs", [("-", "+"), ("−", "+"), (" – ", "++"), ("-", "pos")])
def test_a_dash_beside_a_plus_is_the_reference(read, signs):
    assert is_clean(read(CLEAN.assign(stain=np.where(CLEAN["stain"] == "negative", *signs))))


@pytest.mark.parametrize("name", ["psa", "stain"])
@pytest.mark.parametrize("gap", ["-", "'--", "not reported", "[Not Reported]", "Not Assessed"])
def test_spellings_of_a_gap(read, name, gap):
    cohort = read(planted(name, gap))
    assert cohort.column(name).isna().tolist() == SOME.tolist()
    assert len(cohort.levels["stain"]) == 2


def test_a_declared_level_may_be_spelt_like_a_gap(read):
    levels = {"stain": ["positive", "negative", "unknown"]}
    assert (read(planted("stain", "Unknown"), levels=levels).values[3] == 2).sum() == SOME.sum()


@pytest.mark.parametrize("name", ["PFS.CNSR", "censorship", "oscens", "alive_at_5y", "Survivor"])
def test_a_flag_that_may_mean_censoring_is_never_guessed(read, name):
    frame = CLEAN.assign(**{name: 1 - CLEAN["relapse"]})
    with pytest.raises(ValueError, match="Which is the event"):
        read(frame, event=name)
    assert is_clean(read(frame, event=name, event_value=0))
    assert is_clean(read(frame, event=name, censored=[1]))


@pytest.mark.parametrize("name", ["survival_status", "license", "DFS (0=censored; 1=event)"])
def test_other_names_need_no_help(read, name):
    assert is_clean(read(CLEAN.assign(**{name: CLEAN["relapse"]}), event=name))


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        (("yes", ""), {"censored": [""]}),
        (("x", ""), {"censored": "", "event_value": "x"}),
        (("", "0"), {"event_value": ""}),
    ],
)
def test_a_blank_outcome_group_is_not_left_out(read, cells, remedy):
    frame = CLEAN.assign(relapse=np.where(EVENT, *cells))
    with pytest.raises(ValueError, match=r"whole group|Which is the event"):
        read(frame)
    assert is_clean(read(frame, **remedy))


def test_each_patients_time_comes_from_the_column_for_their_status(read):
    seen = CLEAN["weeks"].mask(EVENT & ~SOME).mask(EVENT & SOME, 1)  # a few have both
    frame = CLEAN.assign(ill=CLEAN["weeks"].where(EVENT), seen=seen).drop(columns="weeks")
    for keywords in (dict(time="ill"), dict(time="seen"), dict(time="ill", rows=["ill >= 0"])):
        with pytest.raises(ValueError, match=r"group would be left out.*time=\{event"):
            read(frame, **keywords)
    assert is_clean(read(frame, time={"event": "ill", "censored": "seen"}, markers="*"))


@pytest.mark.parametrize("other", ["Recurred", "Lost", "2"])
def test_every_state_needs_a_meaning(read, other):
    frame = CLEAN.assign(relapse=np.where(SOME, other, np.where(EVENT, "Relapse", "No relapse")))
    with pytest.raises(ValueError, match=f"also holds '{other}', with no meaning"):
        read(frame, event_value="Relapse")
    for censored in ("*", [other]):
        assert (read(frame, event_value="Relapse", censored=censored).event == EVENT & ~SOME).all()
    assert len(read(frame, missing=[other])) == (~SOME).sum()
    with pytest.raises(ValueError, match="two meanings"):
        read(frame, event_value="Relapse", competing=other, censored=other)


def test_all_the_rest_never_guesses_the_event(read):
    with pytest.raises(ValueError, match="Which is the event"):
        read(CLEAN.assign(relapse=CLEAN["relapse"] + 1), censored="*")


def test_a_competing_event_survives_the_frame(read):
    cohort = read(planted("relapse", 7), competing=[7], transform={"nodes": "log"})
    assert (cohort.outcome.competing == SOME).all() and (cohort.event == EVENT & ~SOME).all()
    again = Cohort(cohort.frame, **cohort.keywords)
    assert again.frame.equals(cohort.frame) and (again.values == cohort.values).all()
    assert (again.outcome.competing == SOME).all()
    with pytest.raises(ValueError, match="as competing"):
        Cohort(cohort.frame, **ROLES)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *(("psa", code) for code in (-999, -99, -9, -1, 99, 999.9, 8888)),
        *(("nodes", -1), ("nodes", 99), ("age", 999), ("age", -1), ("weeks", 9999)),
    ],
)
def test_a_code_stops_the_run_until_missing_settles_it(read, name, code):
    frame = planted(name, code)
    with pytest.raises(ValueError, match=f"'{name}', row 6.*'{code}' looks like a code.*missing="):
        read(frame)
    for missing in ([code], {name.upper(): [str(code)]}):
        assert read(frame, missing=missing).column(name).count() == N - SOME.sum()
    assert (read(frame, missing={name: []}).column(name) == code).sum() == SOME.sum()


def test_one_code_does_not_excuse_another(read):
    frame = planted("age", 999).assign(psa=planted("psa", -9)["psa"])
    with pytest.raises(ValueError, match="'999' looks like a code"):
        read(frame, missing=[-9])


@pytest.mark.parametrize("size", [40, 300])
def test_codes_are_found_and_sound_columns_are_rarely_doubted(size):
    rng, shape = np.random.default_rng(size), (150, size)
    signed = [rng.normal(0, sd, shape).round() for sd in (0.7, 1.4, 3, 30)]
    skewed = [rng.lognormal(mean, 1.2, shape).round() for mean in (1, 3, 5)]
    counts = [rng.poisson(1.5, shape), rng.geometric(0.3, shape) - 1, rng.integers(20, 100, shape)]
    sound = np.vstack([*signed, *skewed, *counts, rng.normal(size=shape).round(1)])
    assert np.mean([bool(codes_apart(row, 10)) for row in sound]) < 0.005
    sound[:, :3] = -999
    assert np.mean([-999 in codes_apart(row, 10) for row in sound]) > 0.99


@pytest.mark.parametrize("name", COHORTS)
def test_no_bundled_column_raises_a_false_alarm(name):
    cohort = load_cohort(name)
    frame = cohort.frame
    numeric = frame.select_dtypes("number").columns.drop([cohort.time_column, cohort.event_column])
    markers = [column for column in numeric if column != cohort.id]
    assert len(Cohort(frame, **cohort.keywords | {"markers": markers, "missing": ()})) == len(frame)


@pytest.mark.parametrize("stray", ["positive.", "pos", "+", "postive", "posiitve", "posi tive"])
def test_a_stray_spelling_names_both(read, stray):
    frame = planted("stain", stray, np.arange(N) == np.argmax(CLEAN["stain"] == "positive"))
    with pytest.raises(ValueError, match="another spelling of 'positive'"):
        read(frame)
    assert is_clean(read(frame, levels={"stain": {"no": "negative", "yes": ["positive", stray]}}))


@pytest.mark.parametrize(
    "pair",
    [
        ("ER+", "ER-"),
        ("Stage II", "Stage III"),
        ("Luminal A", "Luminal B"),
        ("typical", "atypical"),
    ],
)
def test_levels_that_merely_look_alike_are_kept(read, pair):
    frame = CLEAN.assign(stain=np.where(np.arange(N) == 3, *pair))
    assert set(read(frame).levels["stain"]) == set(pair)


def test_full_width_letters_are_the_same_level(read):
    assert is_clean(
        read(planted("stain", "ｐｏｓｉｔｉｖｅ", SOME & (CLEAN["stain"] == "positive")))
    )


def test_levels_make_a_category_with_the_first_as_reference(read):
    frame = CLEAN.assign(stain=np.arange(N) % 3 + 1)
    cohort = read(frame, levels={"Stain": [3, 1, "2"]})
    assert cohort.design().columns[-2:] == ("stain[1]", "stain[2]")
    assert read(frame, levels={"stain": {"a": [3], "b": [1, 2]}}).values[3, :3].tolist() == [
        1,
        1,
        0,
    ]
    for levels, message in [
        ({"stain": [1, 2]}, "row 4.*'3' is not among its levels"),
        ({"stain": {1: [1, 2], 2: [3]}}, "in two levels"),
        ({"stian": [1]}, "In levels.*Did you mean 'stain'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(frame, levels=levels)


def test_rows_come_before_every_check_and_each_is_a_line_of_the_flow(read):
    junk = CLEAN[:3].assign(kind="normal or adjacent", weeks=-2, relapse=5, psa="none")
    frame = pd.concat(
        [CLEAN.assign(kind="Tumour"), junk, CLEAN[:1].assign(weeks=-1, kind="Tumour")]
    )
    frame["code"] = frame.index
    with pytest.raises(ValueError, match=r"rows=\['weeks >= 0'\]"):
        read(frame, rows="kind == tumour")
    cohort = read(frame, id="code", rows=["kind != normal or adjacent", "weeks >= 0"])
    assert is_clean(cohort) and [left for _, left in cohort.flow] == [N + 4, N + 1, N]
    assert cohort.flow[-1][0] == "With weeks >= 0"


def test_a_code_meets_no_condition(read):
    cohort = read(planted("age", -9), rows=["age < 60"], missing={"age": [-9]})
    assert len(cohort) == ((CLEAN["age"] < 60) & ~SOME).sum()


@pytest.mark.parametrize(
    "cells",
    [
        [f"Surname {letter}{row}" for row, letter in enumerate("abc" * 30)],
        pd.Categorical([f"MRN-{row // 2}" for row in range(N)]),
        ["3 March 2019", "4 March 2019"] * 45,
        pd.date_range("2020", periods=N),
        ["Ann", "Bo", "Cy", *[None] * (N - 3)],
    ],
)
def test_names_and_dates_are_never_levels(cells):
    with pytest.raises(ValueError, match="'who', 'again' holds names, dates"):
        Cohort(CLEAN.assign(who=cells, again=cells), **ROLES | {"markers": "*"})


def test_identifiers_are_neither_picked_by_a_pattern_nor_strata(read):
    frame = CLEAN.assign(**{"Patient No": np.arange(N) + 1000})
    with pytest.raises(ValueError, match="'Patient No', which seems to identify"):
        read(frame, markers="*")
    assert is_clean(read(frame, markers="*", id="Patient No"))
    for role in ("strata", "batch"):
        with pytest.raises(ValueError, match="give it as id"):
            read(frame, **{role: "Patient No"})


@pytest.mark.parametrize("cell", ["<0.1", "< 0.1", "≤0.1", "<=.1"])
def test_a_value_below_detection_is_read_at_its_limit_and_counted(read, cell):
    cohort = read(planted("psa", cell))
    assert (cohort.column("psa") == CLEAN["psa"].mask(SOME, 0.1)).all()
    assert columns_table(cohort).at["psa", "At a limit"] == "6"
    assert columns_table(cohort.take(range(10)), most=2).at["2 more", "At a limit"] == "1"
    with pytest.raises(ValueError, match="'weeks', row 6"):
        read(planted("weeks", cell))


def test_a_log_copes_with_zeros_and_the_frame_shows_what_was_recorded(read):
    cohort = read(transform={"nodes": "log", "p*": "log", "age": "linear"})
    logs = CLEAN.assign(nodes=np.log(CLEAN["nodes"].replace(0, 0.5)), psa=np.log(CLEAN["psa"]))
    assert fit_cox(cohort).coef.equals(fit_cox(Cohort(logs, **ROLES)).coef)
    assert (cohort.frame[["nodes", "psa"]] == CLEAN[["nodes", "psa"]]).all(axis=None)
    assert cohort_table(cohort).equals(cohort_table(read()))
    later = read(markers=[], transform={"psa": "log"})
    assert later.transform == {} and (later.select("psa").values[2] == logs["psa"]).all()
    for frame, transform, message in [
        (CLEAN.assign(psa=CLEAN["psa"] - 3), {"psa": "log"}, "no log"),
        (CLEAN, {"stain": "log"}, "is a category"),
        (CLEAN, {"psa": "sqrt"}, "log, spline or linear"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(frame, transform=transform)


def test_keywords_reach_a_marker_file(read, tmp_path):
    ids = [f"p{row}" for row in range(N)]
    genes = pd.DataFrame([planted("psa", -999)["psa"].tolist()], ["KLK3"], ids)
    genes.rename_axis("gene").to_csv(tmp_path / "genes.csv")
    keywords = dict(id="id", marker_file=tmp_path / "genes.csv", markers=None)
    with pytest.raises(ValueError, match=r"genes\.csv.*'KLK3'.*looks like a code"):
        read(CLEAN.assign(id=ids), **keywords)
    cohort = read(CLEAN.assign(id=ids), missing=[-999], transform={"KLK3": "log"}, **keywords)
    assert np.array_equal(cohort.values[2], np.log(CLEAN["psa"].mask(SOME)), equal_nan=True)


def test_how_each_column_was_read(read):
    frame = planted("age", "").assign(relapse=np.where(EVENT, "Dead", "Alive"))
    table = columns_table(read(frame, transform={"nodes": "log"}, time_unit="weeks"))
    events, positive = EVENT.sum(), (CLEAN["stain"] == "positive").sum()
    assert table["Range or levels"][["relapse", "nodes", "stain"]].tolist() == [
        f"Dead = event ({events}); Alive = censored ({N - events})",
        f"0 to {CLEAN['nodes'].max()}",
        f"negative ({N - positive}), positive ({positive})",
    ]
    assert table.at["nodes", "Read as"] == "number, log (0 read as 0.5)"
    assert table.at["stain", "Reference"] == "negative" and table.at["age", "Gaps"] == "6"
