"""What the chapter ``validate`` opens, and the sentences and tables in which it answers."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import as_names, listing
from survmark.cohort.units import DAYS, conversion, days_in, written_time
from survmark.metrics.estimate import Estimate, with_limits
from survmark.metrics.net_benefit import net_benefit_gain
from survmark.model.load import load_model, published_model
from survmark.model.model import Model
from survmark.publish.page import Page, text
from survmark.validation.external import MEASURES, Validation, validate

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
    if (
        complete
        and (gaps := np.any([own.gaps(patients).any(axis=1) for own in models], axis=0)).any()
    ):
        patients = patients.where(~gaps, "With every variable measured")
    return patients


def calibrated(page: Page, judged: Sequence[Judged], patients: Cohort) -> list[Judged]:
    """Each model that knows its training markers, with these patients' put on their scale."""
    able = [isinstance(own, Model) and bool(own.reference.columns) for own in judged]
    if not any(able):
        raise ValueError("Only a model built here, with numeric markers, can take calibrate.")
    page.warn(
        "The markers were rescaled to the training cohort's means and SDs, without the outcome. "
        "That assumes a similar mix of patients, and hides any real shift in the markers."
    )
    return [
        own.calibrated_to(patients) if can and isinstance(own, Model) else own
        for own, can in zip(judged, able, strict=True)
    ]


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

    def written(table: pd.DataFrame, column: str, spec: str) -> list[str]:
        rows = table[[column, "low", "high"]].to_numpy()
        return [interval(Estimate(value, np.nan, low, high), spec) for value, low, high in rows]

    counts, risks = result.groups.table, result.group_risks
    table = counts[["patients", "events"]].rename(columns=str.capitalize).rename_axis("Group")
    if risks["predicted"].notna().all():
        table["Predicted risk"] = risks["predicted"].map("{:.0%}".format)
    table["Observed risk"] = written(risks, "observed", ".0%")
    table["Hazard ratio"] = written(counts, "hazard_ratio", ".2f")
    return table


def benefit_table(result: Validation, thresholds: Sequence[float] | None) -> pd.DataFrame | None:
    """An ``Estimate`` of the gain in net benefit over each other policy, by threshold."""
    if result.decision is None:
        return None
    risk = result.predictions["absolute_risk"].to_numpy()
    others = {"Gain over treating none": 0 * risk, "Gain over treating all": 0 * risk + 1}
    if result.against and result.benefit_gain is not None:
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
        f"{horizon_of(result)}:\n",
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
        lines.append(
            f"- **Acting on it helps at a threshold of {', '.join(helps)}.** There it clearly beats"
            if len(helps)
            else "- **Acting on it does not clearly help.** Nowhere does it clearly beat"
        )
        lines[-1] += f" both treating all and treating none (tried: {', '.join(benefit.index)})."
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


def recalibrated(page: Page, model: Judged, result: Validation, choice: str) -> str | None:
    """Save and show a recalibrated model, if one is called for, and say what was refitted."""
    ratio = result.estimates.get("observed_expected")
    if choice == "never" or (
        choice == "auto" and not (ratio and _side(ratio, 1, "off", "off", ""))
    ):
        return None
    if not isinstance(model, Model):
        raise ValueError("A score column cannot be recalibrated. Type it in as a published model.")
    updated = model.recalibrated_to(result.cohort.censor(result.at), slope=choice == "slope")
    page.model(updated, "recalibrated")
    after = validate(updated, result.cohort, at=result.at).estimates
    keys = [key for key in ("observed_expected", "slope", "ici", "brier") if key in after]
    columns = {
        name: [f"{own[key].value:.3f}" if key in own else "" for key in keys]
        for name, own in {"Before": result.estimates, "After": after}.items()
    }
    what = "baseline hazard and slope were" if choice == "slope" else "baseline hazard was"
    page.table(
        "recalibration",
        pd.DataFrame(columns, pd.Index([MEASURES[key] for key in keys], name="Measure")),
        caption=f"Calibration after the {what} refitted to these patients, up to "
        f"{horizon_of(result)}. That flatters the new model, `recalibrated.json`, which needs "
        "other patients to validate it.",
    )
    return what


def methods(
    result: Validation, model: Judged, rule: str, *, calibrate: bool, updated: str | None
) -> str:
    """The methods paragraph, of what this run did. ``rule`` is that of the printed equation."""
    cohort, competes = result.cohort, result.cohort.outcome.competing.any()
    left_out = [
        before - after
        for (_, before), (step, after) in zip(cohort.flow, cohort.flow[1:], strict=False)
        if step in ("With the values for a score", "With every variable measured")
    ]
    filled = int(model.gaps(cohort).any(axis=1).sum()) if isinstance(model, Model) else 0
    sentences = {
        f"We validated {text(result.name)} in {len(cohort):,} patients, with follow-up stopped at "
        f"{horizon_of(result)}.": True,
        "Predictions came from the model's equation, with nothing refitted.": isinstance(
            model, Model
        ),
        text(rule): rule,
        "Its values were taken as recorded.": isinstance(model, str),
        "Markers were rescaled to the training means and SDs, without the outcome.": calibrate,
        f"We left out {sum(left_out):,} patients who lacked a value that was needed.": left_out,
        f"Gaps in {filled:,} patients were filled by the model's own rule.": filled,
        "No patient lacked a value that was needed.": not (left_out or filled),
        f"Patients were ranked within each {text(cohort.strata or '')}.": cohort.strata,
        "Patients with a competing event were kept as controls, and observed risks are "
        "Aalen-Johansen estimates.": competes,
        "Observed risks are Kaplan-Meier estimates.": not competes,
        "Discrimination was measured by Harrell's C and, with inverse-probability-of-censoring "
        "weights, by Uno's C and the time-dependent AUC.": True,
        "The calibration slope is the score's Cox coefficient.": "slope" in result.estimates,
        "Absolute risks were judged by observed over expected, a spline calibration curve with its "
        "integrated index, the Brier score and net benefit.": result.calibration,
        f"Patients were grouped {text(result.grouping)}.": True,
        f"Differences from {text(result.against.name) if result.against else ''} were paired on "
        "the same patients.": result.against,
        "Intervals are at 95%; those of the C statistics and the AUC come from the infinitesimal "
        "jackknife.": True,
        f"Afterwards the {updated} refitted to these patients.": updated,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _side(estimate: Estimate, ideal: float, below: str, above: str, unclear: str) -> str:
    return below if estimate.high < ideal else above if estimate.low > ideal else unclear


def horizon_of(result: Validation) -> str:
    """The time for a sentence. A whole number of years is clearer than 1095.75 days."""
    years = result.at * (days_in(result.time_unit) or np.nan) / DAYS["years"]
    if result.time_unit != "months" and abs(years - np.rint(years)) < 1e-9:
        return written_time(np.rint(years), "years")
    return text(written_time(result.at, result.time_unit))
