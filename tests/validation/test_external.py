import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from survmark import Cohort, fit_cox, load_cohort, validate
from survmark.model.finish import finish_cox
from survmark.model.step import prepared
from survmark.model.steps import Cap, Spline
from tests.reference.measures import AT, PATIENTS

RANKING = ["harrell_c", "uno_c", "auc", "slope"]


@pytest.fixture(scope="module")
def model():
    cohort = load_cohort("rotterdam").censor(5)
    cohort = cohort.select(markers=[], clinical=["size_class", "grade3", "nodes"])
    cap = np.quantile(cohort.column("nodes"), 0.99, method="inverted_cdf")
    steps = [Cap(columns=["nodes"], high=cap), Spline(columns=["nodes"], knots=[0, 1, 9])]
    return finish_cox(cohort, fit_cox(prepared(cohort, steps)), steps=steps)


@pytest.fixture(scope="module")
def gbsg():
    return load_cohort("gbsg")


def timed(cohort, factor, unit):
    return cohort.with_outcome(cohort.time * factor, cohort.event).labelled(time_unit=unit)


def test_mclernons_coefficients(model):
    assert model.training.events == 1275
    assert model.coef.round(5).to_dict() == {
        "size_class[20-50]": 0.34184,
        "size_class[>50]": 0.57355,
        "grade3": 0.36171,
        "nodes": 0.30397,
        "nodes'": -0.81117,
    }


@pytest.mark.parametrize(
    ("at", "measure", "printed"),
    [
        (5, "harrell_c", "0.65 0.62 0.69"),
        (5, "uno_c", "0.64 0.60 0.67"),
        (4.99, "auc", "0.68 0.62 0.73"),
        (5, "observed_expected", "1.0174"),
        (5, "slope", "1.0562 0.816 1.297"),
        (4.99, "brier", "0.22"),
        (4.99, "scaled_brier", "0.10"),
        (5, "ici", "0.030"),
    ],
)
def test_mclernons_validation_to_its_printed_digits(model, gbsg, at, measure, printed):
    found = validate(model, gbsg, at=at).estimates[measure]
    pairs = zip([found.value, found.low, found.high], printed.split(), strict=False)
    assert " ".join(f"{value:.{len(figure) - 2}f}" for value, figure in pairs) == printed


@pytest.mark.parametrize(("factor", "unit"), [(12, "months"), (365.25, "Days"), (1, "year")])
def test_another_unit_is_converted(model, gbsg, factor, unit):
    found = validate(model, timed(gbsg, factor, unit))
    assert found.at == approx(5 * factor)
    assert found.table.to_numpy() == approx(validate(model, gbsg, at=5).table.to_numpy())
    assert not found.notes


def test_absolute_risk_is_withheld_when_a_unit_is_unknown(model, gbsg):
    unitless = model.replace(time_unit=None)
    months = timed(gbsg, 12, None)
    for pair in [(model, months), (unitless, gbsg), (unitless, months)]:
        found = validate(*pair, at=4)
        assert list(found.estimates) == RANKING
        assert found.calibration is None and found.predictions["absolute_risk"].isna().all()
        assert "no unit of time" in found.notes[0]


def test_a_wrongly_stated_unit_does_not_pass_quietly(model, gbsg):
    with pytest.raises(ValueError, match="longer than anyone lives"):
        validate(model, timed(gbsg, 365.25, "years"))
    with pytest.raises(ValueError, match="cannot be converted"):
        validate(model, timed(gbsg, 1, "cycles"))
    assert "both units" in validate(model, timed(gbsg, 12, "years")).notes[0]
    assert "both units" in validate(model, timed(gbsg, 1, "months")).notes[0]


def test_a_time_beyond_training_follow_up_is_refused(model, gbsg):
    with pytest.raises(ValueError, match=r"by 6 years.*followed up to 5 years"):
        validate(model, timed(gbsg, 12, "months"), at=72)


def test_repeated_index_labels_change_nothing(model, gbsg):
    frame = gbsg.frame.sample(frac=1, replace=True, random_state=0)
    tables = [
        validate(model, Cohort(f, time="time", event="event", markers=["er"]), at=5).table
        for f in (frame, frame.reset_index(drop=True))
    ]
    assert tables[0].equals(tables[1])


def test_strata_and_an_unseen_stratum():
    def cohort(frame, **strata):
        made = Cohort(frame, time="time", event="event", markers=["x"], **strata)
        return made.labelled(time_unit="years")

    training = cohort(PATIENTS[PATIENTS["stratum"] != "c"], strata="stratum")
    model = finish_cox(training, fit_cox(training))
    own = validate(model, training, at=AT)
    assert "flatters" in own.notes[0] and "only" in own.notes[1]

    found = validate(model, cohort(PATIENTS, strata="stratum"), at=AT)
    assert found.table.equals(validate(model, cohort(PATIENTS), at=AT).table)
    assert f"not judged for {(PATIENTS['stratum'] == 'c').sum()} of 240" in found.notes[0]
    assert found.estimates["brier"].value == approx(own.estimates["brier"].value)
    assert list(validate(model, cohort(PATIENTS[["time", "event", "x"]])).estimates) == RANKING


def test_tiny_tied_cohorts_give_measures_in_range_or_a_clear_error():
    training = Cohort(PATIENTS, time="time", event="event", markers=["four"])
    model = finish_cox(training.labelled(time_unit="years"), fit_cox(training))
    rng, measured = np.random.default_rng(0), 0
    for _ in range(150):
        size = rng.integers(2, 25)
        columns = {"time": 8, "event": 2, "four": rng.integers(1, 5), "s": rng.integers(1, 3)}
        frame = pd.DataFrame({name: rng.integers(top, size=size) for name, top in columns.items()})
        cohort = Cohort(frame, time="time", event="event", markers=["four"], strata="s")
        try:
            found = validate(model, cohort.labelled(time_unit="years"), at=4)
        except ValueError as error:
            assert re.search("Choose an|No pair|No stratum", str(error))
            continue
        measured += 1
        for key in ("harrell_c", "uno_c", "auc", "brier", "ici"):
            estimate = found.estimates[key]
            assert -1e-12 <= estimate.low <= estimate.value + 1e-12 <= estimate.high + 2e-12 < 1.01
    assert measured > 75
