"""What the chapter ``validate`` opens, and the sentences and tables in which it answers."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import as_names, listing
from survmark.cohort.units import conversion
from survmark.metrics.estimate import Estimate, with_limits
from survmark.metrics.net_benefit import net_benefit_gain
from survmark.model.load import load_model, published_model
from survmark.model.model import Model
from survmark.plots.forest_plot import written_ratio
from survmark.publish.page import Page, text
from survmark.publish.statements import when
from survmark.validation.external import MEASURES, Validation

Judged = Model | str | None
_MODEL_ENDINGS = (".json", ".yml", ".yaml")
_ROUND_RISKS = np.array([1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90]) / 100


def open_model(page: Page, given: str | dict[str, Any], unit: str | None = None) -> Model | str:
    """A model from its file or its keys. Any other name is that of a score column."""
    if isinstance(given, dict):
        keys = inspect.signature(published_model).parameters
        if given.keys() - keys or "coefficients" not in given:
            raise ValueError(
                f"A published model's keys are {listing(keys, 9)}; it needs the first."
            )
        model = published_model(**given)
    elif (path := Path(given).expanduser()).suffix.lower() in _MODEL_ENDINGS or path.is_file():
        model = load_model(path)
        page.input(path)
    else:
        return given
    if unit and model.time_unit and conversion(unit, model.time_unit) != 1:
        raise ValueError(f"The model is timed in {model.time_unit}. Leave model_time_unit out.")
    return model.replace(time_unit=model.time_unit or unit)


def cohort_for(page: Page, name: str, judged: Sequence[Judged], complete: bool) -> Cohort:
    """The patients, with the columns that the models need, read as the models' own were."""
    models = [own for own in judged if isinstance(own, Model)]
    variables = [n for own in models for n in own.variables]
    markers = [own for own in judged if isinstance(own, str)]
    # A paper does not say which of its variables are markers.
    joined = "marker_file" in page.keywords
    markers += [n for m in models for n in (m.variables if joined and not m.markers else m.markers)]
    needed = {"markers": markers, "clinical": [n for n in variables if n not in markers]}
    keywords = dict(page.keywords)
    for role, names in needed.items():
        keywords[role] = list(dict.fromkeys([*names, *as_names(keywords.get(role))]))
    for part in ("missing", "levels"):
        own = {n: v for m in models[::-1] for n, v in vars(m.reading.of(variables))[part].items()}
        if own and isinstance(given := keywords.get(part, {}), dict):
            keywords[part] = own | given
    patients = page.cohort(name, **keywords)
    gaps = np.any([own.gaps(patients).any(axis=1) for own in models if complete], axis=0)
    return patients.where(~gaps, "With every variable measured") if gaps.any() else patients


def interval(estimate: Estimate, spec: str = ".3f", scale: float = 1) -> str:
    """An estimate for a table's cell."""
    value, low, high = (scale * x for x in (estimate.value, estimate.low, estimate.high))
    if np.isnan(low):
        return "not known" if np.isnan(value) else f"{value:{spec}}"
    return with_limits(value, low, high, spec)


def measures_table(result: Validation) -> pd.DataFrame:
    """Each measure of each model, and their difference or else what a perfect model would get."""
    columns = {own.name: own.estimates for own in (result, result.against) if own}
    columns |= {"Difference": result.differences} if result.against else {}
    keys = [key for key in MEASURES if any(key in own for own in columns.values())]
    cells = {
        name: [interval(own[key]) if key in own else "" for key in keys]
        for name, own in columns.items()
    }
    if not result.against:
        cells["Ideal"] = ["0" if key in ("ici", "brier") else "1" for key in keys]
    return pd.DataFrame(cells, pd.Index([MEASURES[key] for key in keys], name="Measure"))


def groups_table(result: Validation) -> pd.DataFrame:
    """Each risk group's size, predicted and observed risk, and hazard ratio."""
    counts, risks = result.groups.table, result.group_risks
    table = counts[["patients", "events"]].rename(columns=str.capitalize).rename_axis("Group")
    if risks["predicted"].notna().all():
        table["Predicted risk"] = risks["predicted"].map("{:.0%}".format)
    table["Observed risk"] = [
        interval(Estimate(value, 0, *ends), ".0%") for _, value, *ends in risks.to_numpy()
    ]
    table["Hazard ratio"] = [
        written_ratio(*row) for row in counts[["hazard_ratio", "low", "high"]].to_numpy()
    ]
    return table


def benefit_table(result: Validation, thresholds: Sequence[float] | None) -> pd.DataFrame | None:
    """An ``Estimate`` of the gain in net benefit over each other policy, by threshold."""
    if result.decision is None:
        return None
    risk = result.predictions["absolute_risk"].to_numpy()
    others = {"Gain over treating none": 0 * risk, "Gain over treating all": 0 * risk + 1}
    if result.against and "brier" in result.differences:
        theirs = result.against.predictions["absolute_risk"].to_numpy()
        others[f"Gain over {result.against.name}"] = theirs
    known = np.flatnonzero(~np.isnan(list(others.values())).any(axis=0))
    low, middle, high = np.quantile(risk[known], [0.05, 0.5, 0.95])
    nearest = _ROUND_RISKS[np.abs(_ROUND_RISKS - middle).argmin()]
    cuts = thresholds or [cut for cut in _ROUND_RISKS if low < cut < high] or [nearest]
    outcome, table = result.cohort.outcome.take(known), {}
    for name, other in others.items():
        gain = net_benefit_gain(outcome, risk[known], other[known], result.at, thresholds=cuts)
        table[name] = [Estimate(*row) for row in gain.to_numpy().tolist()]
    return pd.DataFrame(table, pd.Index([f"{100 * cut:g}%" for cut in cuts], name="Threshold"))


def answer(result: Validation, benefit: pd.DataFrame | None) -> str:
    """The findings in a few plain lines."""
    found, events = result.estimates, result.cohort.censor(result.at).event.sum()
    ranks = _side(
        found["harrell_c"], 0.5, "ranks worse", "ranks better", "does not clearly rank better"
    )
    lines = [
        f"**{text(result.name)}**, in {len(result.cohort):,} patients with {events:,} events by "
        f"{when(result.at, result.time_unit)}:\n",
        f"- **It {ranks} than chance.** Harrell's C is {found['harrell_c']:.2f}.",
    ]
    if ratio := found.get("observed_expected"):
        level = _side(ratio, 1, "too high", "too low", "not clearly too high or too low")
        lines.append(f"- **Its risks are {level}.** Observed over expected is {ratio:.2f}.")
    if (slope := found.get("slope")) and np.isfinite(slope.value):
        spread = _side(
            slope, 1, "too extreme", "too cautious", "not clearly too extreme or too cautious"
        )
        lines.append(f"- **Its scores are {spread}.** The calibration slope is {slope:.2f}.")
    if benefit is not None:
        helps = benefit.index[(benefit.iloc[:, :2].map(lambda own: own.low) > 0).all(axis=1)]
        verdict = "does not clearly help.** Nowhere does it clearly beat"
        if len(helps):
            verdict = f"helps at a threshold of {', '.join(helps)}.** There it clearly beats"
        tried = ", ".join(benefit.index)
        lines.append(f"- **Acting on it {verdict} both treating all and none (tried: {tried}).")
    if result.against:
        gain = result.differences["harrell_c"]
        ranks = _side(
            gain, 0, "ranks worse", "ranks better", "does not clearly rank better or worse"
        )
        line = f"- **It {ranks} than {text(result.against.name)}.** C differs by {gain:+.3f}."
        if brier := result.differences.get("brier"):
            errs = _side(brier, 0, "smaller", "larger", "not clearly different")
            line += f" Its errors are {errs}: the Brier score differs by {brier:+.3f}."
        lines.append(line)
    return "\n".join(lines)


def _side(estimate: Estimate, ideal: float, below: str, above: str, unclear: str) -> str:
    return below if estimate.high < ideal else above if estimate.low > ideal else unclear
