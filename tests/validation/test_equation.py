"""A reader with only the printed page gets the risk that the model gives."""

import re

import numpy as np
import pytest
from pytest import approx

from survmark import Cohort, fit_cox, fit_model, load_cohort
from survmark.model.step import prepared
from survmark.model.steps import Cap, Log, Rescale, Spline
from survmark.plots.nomogram_plot import nomogram, nomogram_scales
from survmark.validation.model_equation import equation

NUMBER = r"-?(?:inf|\d[\d.]*(?:e[-+]\d+)?)"
FRAME = load_cohort("gbsg").frame.assign(
    site=np.arange(686) % 2,
    second=lambda f: 1.6e9 + 3e4 * f.age,  # five digits would lose this column
    tiny=lambda f: f.nodes * 1e4,
    status=lambda f: np.where(f.event & (np.arange(686) % 3 == 0), 2, f.event),
    stage=lambda f: np.where(f.nodes > 9, "IV", np.where(f.nodes > 3, "III", "II")),
)


def cohort(markers, event="event", **keywords):
    found = Cohort(FRAME, time="time", event=event, markers=markers, **keywords)
    return found.labelled(time_unit="years")


def by_hand(printed, patient, years):
    x = dict(patient)
    for name, words in printed.steps.itertuples(index=False):
        if words.startswith("In "):
            words = next(w for w in words.split("; ") if w.startswith(f"In site {x['site']},"))
        n = [float(v) for v in re.findall(NUMBER, words.split(": ")[-1])]
        if words.startswith("Count"):
            values, level = re.match("Count (.*) as the level (.*)", words).groups()
            x[name] = level if x[name] in values.split(", ") else x[name]
        elif "reading 0" in words:
            x[name] = np.log(x[name] or n[1])
        elif "natural log" in words:
            x[name] = np.log(x[name] + sum(n))
        elif words.startswith("Hold to at most"):
            x[name] = min(x[name], *n)
        elif "divide by" in words:
            x[name] = (x[name] - n[-2]) / n[-1]
        elif "spline" in words:
            cube = np.maximum(x[name] - np.array(n), 0) ** 3
            for j in range(len(n) - 2):
                tail = cube[-1] * (n[-2] - n[j]) - cube[-2] * (n[-1] - n[j])
                x[name + "'" * (j + 1)] = (cube[j] + tail / (n[-1] - n[-2])) / (n[-1] - n[0]) ** 2
        elif "straight lines" in words:
            x[name + " (bend)" * words.startswith("Add")] = np.interp(x[name], n[::2], n[1::2])
        else:
            assert "gap" in words

    def value(term):
        name, _, level = term.rstrip("]").partition("[")
        return str(x[name]) == level if level else x[name]

    def ratio(*columns):
        rows = printed.terms[["Term", *columns]].to_numpy()
        return np.exp(sum(float(b) * (value(term) - float(c)) for term, b, c in rows))

    table = printed.baselines
    table = table[table["site"] == str(x["site"])] if "site" in table else table
    table = table[table["By"].str.split().str[0].astype(float) <= years]
    a = np.diff(table["H"].astype(float), prepend=0) * ratio("Coefficient", "Centre")
    if "Competing H" not in table:
        return 1 - np.exp(-a.sum())
    b = np.diff(table["Competing H"].astype(float), prepend=0)
    both = a + b * ratio("Competing coefficient", "Competing centre")
    free = np.exp(both - both.cumsum())
    return np.sum(free * -np.expm1(-both) * a / np.maximum(both, 1e-300))


STEPS = [Log(columns=["pr"], offset=1), Cap(columns=["nodes"], high=20), Rescale.learn]
MERGED = {"stage": {"early": ["II"], "late": ["III", "IV"]}}
MODELS = {
    "awkward units": lambda: fit_cox(cohort(["second", "tiny", "stage"], strata="site")),
    "steps": lambda: fit_cox(
        prepared(cohort(["pr", "nodes"]), [*STEPS, Spline(columns=["nodes"], knots=[-1, 0, 1, 2])])
    ),
    "keywords": lambda: fit_cox(cohort(["pr", "stage"], transform={"pr": "log"}, levels=MERGED)),
    "default": lambda: fit_model(cohort(["pr", "er", "age", "nodes"], batch="site")),
    "competing": lambda: fit_model(
        cohort(["pr", "age", "nodes"], "status", event_value=1, competing=[2], strata="site")
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_printed_equation_gives_the_risk_to_a_tenth_of_a_point(name):
    model, patients = MODELS[name](), FRAME[::17]
    printed = equation(model, FRAME, [2, 5])
    for years in (2, 5):
        found = [by_hand(printed, patient, years) for patient in patients.to_dict("records")]
        assert found == approx(model.absolute_risk(patients, years).tolist(), abs=0.001)
    assert len(printed.baselines) < FRAME.event.sum()


def test_a_risk_read_off_the_nomogram_is_the_models():
    patients = cohort(["age", "nodes", "stage"])
    model = fit_cox(patients)
    scales = dict(nomogram_scales(model, patients, 5))
    total = scales["age"]["50"] + scales["nodes"]["5"] + scales["stage"]["III"]
    place = np.interp(total, scales["Total points"].index.astype(float), scales["Total points"])
    risks = scales["Risk by 5 years"]
    read = np.interp(place, risks, risks.index.str.rstrip("%").astype(float) / 100)
    patient = FRAME[:1].assign(age=50, nodes=5, stage="III")
    assert read == approx(model.absolute_risk(patient, 5).iloc[0], abs=0.005)
    assert nomogram(MODELS["competing"](), patients, 5) is None


def test_many_levels_with_like_risks_all_keep_a_label_of_their_own():
    patients = load_cohort("gbsg")
    stages = [
        f"Stage {stage}" for stage in ["I", "IA", "IB", "II", "IIA", "IIB", "III", "IIIA", "IV"]
    ]
    frame = patients.frame.assign(stage=np.resize(stages, len(patients)))
    outcome = {"time": patients.time_column, "event": patients.event_column}
    cohort = Cohort(frame, **outcome, markers=["stage", "nodes"])
    figure = nomogram(fit_cox(cohort), cohort, 5)
    figure.draw_without_rendering()
    labels = [label for label in figure.axes[0].texts if label.get_text() in stages]
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) == len(stages)
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(stages)
