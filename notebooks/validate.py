# %% [markdown]
# # Validating a model in a new cohort
#
# A model was built in one hospital. Should another trust it? That is three questions. Does it
# rank patients correctly (*discrimination*)? Are its risks right (*calibration*)? Would acting on
# them do more good than harm (*net benefit*)? This chapter answers each, with intervals, for a
# `model.json`, [a paper's equation or a column of scores](../how-to/published-score.md).

# %% tags=["parameters"]
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

# What to validate: a model.json; a published model, as a YAML file or its keys; or a column of
# scores. None builds McLernon's breast cancer model on the Rotterdam cohort.
model: str | dict[str, Any] | None = None
# Another model or score column, to set beside it on the same patients.
against: str | dict[str, Any] | None = None
# The validation cohort: a bundled name or the path of a table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# Marker columns to read, besides the model's.
markers: list[str] | str | None = None
# Clinical columns to read and describe, besides the model's.
clinical: list[str] | str | None = None
# A column of groups, such as centres, within which patients are compared.
strata: str | None = None
# The model's unit of time, for a model that does not state one.
model_time_unit: str | None = None
# Judge predictions up to this time, in the cohort's unit. None takes five years if it can.
predict_at: PositiveFloat | None = None
# Risk groups: cut-offs of the score, as [3.4, 5.4], or of the risk, as [10%, 20%]; a number of
# equal groups; or a column. None takes the model's own, or else thirds.
groups: int | list[float | str] | str | None = None
# First match the markers' means and SDs to the training cohort's, for a new batch or assay.
calibrate: bool = False
# Save recalibrated.json with a new baseline, or a new slope too. "auto" refits the baseline if the
# risks are clearly too high or too low.
recalibrate: Literal["auto", "baseline", "slope", "never"] = "auto"
# Leave out patients with a gap in any of the model's variables, even if it could fill them.
complete_cases: bool = False
# Risks above which one might treat. None takes round ones within the range of the predictions.
thresholds: list[Annotated[float, Field(gt=0, lt=1)]] | None = None

# %%
import numpy as np
import pandas as pd

from survmark import Model, fit_cox, plots, published_model, validate, validation
from survmark.cohort import cohort_table, conversion
from survmark.model import Cap, Spline, prepared
from survmark.publish import Page, statements, text
from survmark.publish import validation_report as report

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
page = Page(globals())
if model is None:
    rotterdam = page.cohort(
        "rotterdam", censor_at=5, markers=[], clinical=["size_class", "grade3", "nodes"]
    )
    most_nodes = np.quantile(rotterdam.column("nodes"), 0.99, method="inverted_cdf")
    steps = [Cap(columns=["nodes"], high=most_nodes), Spline(columns=["nodes"], knots=[0, 1, 9])]
    frozen = fit_cox(prepared(rotterdam, steps)).replace(name="McLernon's Rotterdam model")
else:
    frozen = report.open_model(page, model, model_time_unit)
rival = against and report.open_model(page, against)
patients = report.cohort_for(page, cohort, [frozen, rival], complete_cases)
is_model = isinstance(frozen, Model)
if calibrate:
    able = [isinstance(own, Model) and own.reference.columns for own in (frozen, rival)]
    if not any(able):
        raise ValueError("Only a model built here, with numeric markers, can take calibrate.")
    frozen = frozen.calibrated_to(patients) if able[0] else frozen
    rival = rival.calibrated_to(patients) if able[1] else rival
    page.warn(
        "The markers were rescaled to the training cohort's means and SDs, without the outcome. "
        "That assumes a similar mix of patients, and hides any real shift in the markers."
    )

# %%
result = validate(frozen, patients, against=rival, at=predict_at, groups=groups, seed=seed)
found, judged = result.estimates, result.cohort

# %% tags=["hide-input"]
when = statements.when(result.at, result.time_unit)
benefit = report.benefit_table(result, thresholds)
page.say(report.answer(result, benefit))
for note in result.notes:
    page.warn(text(note))
page.table(
    "measures",
    report.measures_table(result),
    caption=f"Performance up to {when}, with 95% intervals."
    + " Differences are paired on the same patients." * bool(rival),
)
differences = {f"difference in {key}": own for key, own in result.differences.items()}
for key, estimate in (found | differences).items():
    page.record(key, {"value": estimate.value, "low": estimate.low, "high": estimate.high})

# %% [markdown]
# ## The patients
#
# They should be the people in whom the model would be used, with the same starting point, the
# same event and variables measured in the same way. Nothing in a table can check that for you.

# %% tags=["hide-input"]
page.patients(judged)
described = judged.variables if len(judged.variables) <= 30 else judged.clinical[:30]
page.table("cohort", cohort_table(judged, variables=described), caption="The patients.")
if is_model and frozen.training.patients:
    means = {"Training": frozen.centres, "Here": frozen.term_values(judged).mean(axis=1)}
    page.table(
        "case-mix",
        pd.DataFrame(means, frozen.terms).rename(index=plots.readable).rename_axis("Term"),
        caption=f"Each term's mean, after the model's steps, in the {frozen.training.patients:,} "
        f"training patients ({frozen.training.events:,} events) and in these.",
        rows=30,
    )

# %% [markdown]
# ## Does it rank patients correctly?
#
# Harrell's C takes every pair in which we know who had the event first, and asks how often that
# patient had the higher score. A coin toss gives 0.5. Which pairs are known depends on how the
# study was censored, so Uno's C ([Uno et al. 2011](https://doi.org/10.1002/sim.4154)) weights
# each pair by $1/G(t)^2$, where $G(t)$ is the chance of still being followed. The time-dependent
# AUC asks an easier question, and so is usually higher: does a patient with the event by the set
# time outscore one without it? A patient with a [competing event](primer-competing-risks.ipynb)
# counts as one without.

# %% tags=["hide-input"]
competes = judged.outcome.competing.any()
page.figure(
    "risk-groups",
    result.plot(),
    caption=f"{'Cumulative incidence' if competes else 'Kaplan-Meier'} curves with 95% bands. "
    f"Patients are grouped {text(result.grouping)}.",
)
page.table(
    "groups",
    report.groups_table(result),
    caption=f"The risk groups up to {when}, with 95% intervals. "
    f"{'Cause-specific hazard' if competes else 'Hazard'} ratios are against the first group.",
)
if np.isfinite(result.groups.hazard_ratio):
    page.record("group_hazard_ratio", result.groups.hazard_ratio)

# %% [markdown]
# ## Are its risks right?
#
# A model can rank well and still tell every patient a risk that is half the truth. Three checks,
# each stricter than the last, look for that:
#
# 1. **On average.** The observed risk over the mean predicted risk should be 1.
# 2. **In spread.** The risk score's Cox coefficient in the new patients, the *calibration slope*,
#    should be 1. Overfitting gives less: high risks too high, and low risks too low.
# 3. **At every level.** A smooth curve of observed against predicted risk should follow the
#    diagonal. The *integrated calibration index* (ICI) is the patients' mean distance from it
#    ([Austin et al. 2020](https://doi.org/10.1002/sim.8570)).
#
# The Brier score is the mean squared error of the risks, so it rewards ranking and calibration
# together. Its scaled form is the share of that error saved, against giving everyone the same risk.

# %% tags=["hide-input"]
if result.calibration:
    page.figure(
        "calibration",
        result.calibration.plot(),
        caption=f"Calibration at {when}, with 95% intervals. Above the diagonal, the model "
        "understates risk. Trust the curve only where the histogram shows patients.",
    )
    page.say(
        f"A patient's predicted risk lies {100 * found['ici'].value:.1f} percentage points from "
        f"the curve on average, and within {100 * result.calibration.e90:.1f} for nine in ten. "
        "Some of that is chance."
    )
else:
    page.say("There are no absolute risks to check in this run, and so no net benefit either.")

# %%
ratio, updated = found.get("observed_expected"), None
is_off = ratio and (ratio.low > 1 or ratio.high < 1)
if recalibrate in ("baseline", "slope") or (recalibrate == "auto" and is_off):
    if not is_model:
        raise ValueError("A score column cannot be recalibrated. Type it in as a published model.")
    updated = frozen.recalibrated_to(judged.censor(result.at), slope=recalibrate == "slope")
    after = validate(updated, judged, at=result.at).table["value"]

# %% tags=["hide-input"]
refitted = "baseline hazard and slope were" if recalibrate == "slope" else "baseline hazard was"
if updated:
    page.model(updated, "recalibrated")
    change = pd.DataFrame({"Before": result.table["value"], "After": after}, after.index)
    page.table(
        "recalibration",
        change.filter(regex="(?i)calibration|expected|^Brier", axis=0).rename_axis("Measure"),
        caption=f"Calibration after the {refitted} refitted to these patients, up to {when}. That "
        "flatters the new model, `recalibrated.json`, which needs other patients to validate it.",
    )

# %% [markdown]
# ## Would acting on it help?
#
# Suppose that a treatment is worth giving above a risk $p$. Choosing $p$ = 20% says that finding
# one patient who will have the event is worth treating four who will not. *Net benefit* counts on
# those terms ([Vickers et al. 2008](https://doi.org/10.1186/1472-6947-8-53)):
#
# $$\text{net benefit} = \frac{\text{true positives}}{n}
#   - \frac{\text{false positives}}{n} \cdot \frac{p}{1-p}.$$
#
# A model is useful only where it beats both simple policies: treat everyone, and treat no one.
# The range of thresholds comes from the treatment's harms and benefits, never from the curve.

# %% tags=["hide-input"]
if benefit is not None:
    page.figure(
        "decision-curve",
        result.decision.plot(),
        caption=f"Net benefit of treating by the predicted risk at {when}. A model helps where its "
        "curve lies above both treating all and treating none.",
    )
    page.table(
        "net-benefit",
        benefit.map(lambda own: report.interval(own, ".1f", 100)),
        caption="Net benefit per 100 patients, with paired 95% intervals. Each gain is that many "
        "more true positives, for no more false ones.",
    )
    page.record("net_benefit", benefit.iloc[:, 0].map(lambda own: own.value))

# %% [markdown]
# ## What was validated
#
# Validation needs the whole model, frozen: coefficients, baseline hazard and every step that turns
# raw values into terms. Refitting any of it on the new patients would test the recipe, and no
# longer the model.

# %% tags=["hide-input"]
if is_model:
    page.model(frozen)
    page.record("coefficients", frozen.coef.head(100))
    timed = bool(result.calibration)
    model_time = result.at * conversion(result.time_unit, frozen.time_unit) if timed else None
    times = [model_time] if timed else frozen.printed_times or [frozen.shortest_follow_up]
    page.equation(validation.equation(frozen, judged, times))
    if timed and (chart := plots.nomogram(frozen, judged, model_time)):
        caption = "The model for a ruler: add up each variable's points, and read off the risk."
        page.figure("nomogram", chart, caption=caption)
    terms, score = max(1, len(frozen.terms)), result.predictions["risk_score"]
    needs = validation.sample_size(judged.outcome, terms, result.at, score=score)
    page.say(f"Could these patients support fitting the model afresh? {needs}")
    caption = "The size that refitting every term would need."
    page.table("sample-size", needs.table.rename(columns=str.capitalize), caption=caption)
else:
    page.say(f"The score is column {text(frozen)}, as recorded. Higher is taken to be worse.")

# %% [markdown]
# ## For the manuscript
#
# The methods, the main tables and figures, and the checklist are saved as `manuscript.docx`.

# %% tags=["hide-input"]
opened = page.results.cohorts[-1].patients
filled = is_model and frozen.gaps(judged).any(axis=1).sum()
page.methods(
    f"We validated {text(result.name)} in {len(judged):,} patients, with follow-up stopped at "
    f"{when}.",
    "Predictions came from the model's equation, with nothing refitted."
    if is_model
    else "Its values were taken as recorded.",
    calibrate and "Markers were rescaled to the training means and SDs, without the outcome.",
    opened > len(judged)
    and f"We left out {opened - len(judged):,} patients who lacked a value that was needed.",
    filled and f"Gaps in {filled:,} patients were filled by the model's own rule.",
    opened == len(judged) and not filled and "No patient lacked a value that was needed.",
    judged.strata and f"Patients were ranked within each {text(judged.strata)}.",
    "Patients with a competing event were kept as controls, and observed risks are Aalen-Johansen "
    "estimates."
    if competes
    else "Observed risks are Kaplan-Meier estimates.",
    "Discrimination was measured by Harrell's C and, with inverse-probability-of-censoring "
    "weights, by Uno's C and the time-dependent AUC.",
    is_model and "The calibration slope is the score's Cox coefficient.",
    result.calibration
    and "Absolute risks were judged by observed over expected, a spline calibration curve with its "
    "integrated index, the Brier score and net benefit.",
    f"Patients were grouped {text(result.grouping)}.",
    rival and f"Differences from {text(result.against.name)} were paired on the same patients.",
    "Intervals are at 95%; those of the C statistics and the AUC come from the infinitesimal "
    "jackknife.",
    updated and f"Afterwards the {refitted} refitted to these patients.",
)
printed = ["equation-steps", "equation", "baseline"]
topics = {
    "follow_up": "cohort",
    "characteristics": "cohort",
    "missing": "methods",
    "case_mix": "case-mix",
    "performance": ["measures", "calibration", "decision-curve"],
    "risk_groups": "groups",
    "updating": "recalibration",
    "predictions": ["methods", *printed],
}
page.checklist("TRIPOD+AI", topics, evaluation=True)
exhibits = ["flow", "cohort", "measures", "groups", "risk-groups", "calibration", "decision-curve"]
page.manuscript([*exhibits, "net-benefit", "recalibration", *printed, "nomogram"])

# %% [markdown]
# ## Published against found

# %% tags=["hide-input"]
if model is None and cohort == "gbsg" and not page.keywords:
    page.say(
        "[McLernon et al. (2023)](https://doi.org/10.7326/M22-0844) predict relapse or death "
        "within five years of surgery from tumour size, grade and positive nodes, and validate "
        "that in these patients. For this check their printed coefficients are typed in with "
        "`published_model`, beside the baseline survival that our refit gives. The coefficients "
        "are rounded, so a figure may be off by one in its last digit."
    )
    typed = published_model(
        {"size_class[20-50]": 0.34184, "size_class[>50]": 0.57355, "grade3": 0.36171}
        | {"nodes": 0.30397, "nodes'": -0.81117},
        steps=steps,
        centres=dict(zip(frozen.terms, frozen.centres, strict=True)),
        survival={at: np.exp(-frozen.baselines["all"].at(at)) for at in (4.99, 5)},
        time_unit="years",
    )
    # The published code reads some at 4.99 years, as its tools need patients followed beyond it.
    ours = {at: validate(typed, patients, at=at).estimates for at in (4.99, 5)}
    ratio = ours[5]["observed_expected"]
    shortcut = np.exp(1.959964 / np.sqrt(patients.censor(5).event.sum()))
    for key, name, at, figures in [
        ("harrell_c", "Harrell's C", 5, "0.65 0.62 0.69"),
        ("uno_c", "Uno's C", 5, "0.64 0.60 0.67"),
        ("auc", "AUC at 4.99 years", 4.99, "0.68 0.62 0.73"),
        ("observed_expected", "Observed/expected", 5, "1.0174 0.906 1.143"),
        ("slope", "Calibration slope", 5, "1.0562 0.816 1.297"),
        ("ici", "Integrated calibration index", 5, "0.030"),
        ("brier", "Brier score at 4.99 years", 4.99, "0.22"),
        ("scaled_brier", "Scaled Brier score at 4.99 years", 4.99, "0.10"),
    ]:
        own, theirs = ours[at][key], figures.split()
        limits = (
            [own.value / shortcut, own.value * shortcut] if own is ratio else [own.low, own.high]
        )
        pairs = list(zip(theirs, [own.value, *limits], strict=False))
        layout = "{} ({} to {})" if len(theirs) > 1 else "{}"
        page.claim(
            key,
            claim=f"{name} of the Rotterdam model in GBSG",
            published=layout.format(*theirs),
            found=max(
                abs(value - float(figure)) * 10 ** (len(figure) - 2) for figure, value in pairs
            ),
            at_most=1,
            measure="Off in the last digit by",
            spec=".1f",
            note="We get "
            + layout.format(*(f"{value:.{len(figure) - 2}f}" for figure, value in pairs)),
        )
    page.claims()
    page.say(
        "The published figures are those that the paper's companion code prints. Its interval for "
        r"observed/expected, repeated here, takes $1/\sqrt{\text{events}}$ as the standard error "
        "of the log ratio. That is right only for rare events with little censoring; ours "
        f"({ratio.low:.3f} to {ratio.high:.3f}) assumes neither."
    )
else:
    page.say("This run has no published figures to be checked against.")

# %% [markdown]
# ## What to do differently today
#
# - **Report more than C.** Ranking survives a move to a new hospital more easily than calibration
#   does.
# - **Fix the time, the groups and the thresholds first.** Any of them chosen after a look at the
#   new outcomes makes a fit out of the validation.
# - **Go by the intervals.** One that includes the ideal value does not show good calibration
#   unless it is also narrow.
# - **Name competing causes.** If many patients die of something else first, give `competing`, so
#   that the risks are judged against what really happened.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# Judge the ranking alone, up to half the time. Why can the measures move, when no score has?

# %% tags=["solution"]
scored = judged.with_markers(["the score"], [result.predictions["risk_score"]])
earlier = max(result.at / 2, judged.time[judged.event == 1].min(), 1e-9)
runs = [validate("the score", scored, at=at) for at in (earlier, result.at)]
pd.DataFrame({f"Up to {run.at:.3g}": run.table["value"] for run in runs})

# %% [markdown] tags=["solution"]
# Each counts only the events up to that time. A score made from values at the start often tells
# more about early events than late ones, so always state the time with the measure.

# %% [markdown] tags=["exercise"]
# Double the score, as bad overfitting might. Before you run it, say what will happen to Harrell's C
# and to the calibration slope.

# %% tags=["solution"]
runs = [validate(published_model({"the score": k}), scored, at=result.at) for k in (1, 2)]
single, double = (run.table["value"] for run in runs)
np.testing.assert_allclose(double, single * [1, 1, 1, 0.5], rtol=1e-5)
pd.DataFrame({"As it is": single, "Doubled": double})

# %% [markdown] tags=["solution"]
# The order of the patients is unchanged, so C and the AUC cannot see the damage. The slope halves.

# %% [markdown] tags=["exercise"]
# Compute Harrell's C among the higher-scoring half alone. The scores are the same, so why can C
# change?

# %% tags=["solution"]
upper = scored.take(scored.column("the score") >= scored.column("the score").median())
among_upper = validate("the score", upper, at=min(result.at, upper.outcome.usual_horizon()))
among_upper.estimates["harrell_c"]

# %% [markdown] tags=["solution"]
# C measures the patients as well as the model: the more alike they are, the harder they are to
# rank. So a lower C in a new cohort need not mean wrong coefficients, and the calibration slope
# tells the two apart.
