# %% [markdown]
# # Validating a model in a new cohort
#
# A model was built in one hospital. Should another trust it? That is three questions. Does it
# rank patients correctly (*discrimination*)? Are its risks right (*calibration*)? Would acting on
# them do more good than harm (*net benefit*)? This chapter answers each, with intervals, for any
# `model.json` and any cohort:
#
# ```
# survmark run validate -p model model.json -p cohort patients.csv \
#     -p time months -p event relapse -p time_unit months --out validation
# ```
#
# Without a model, it follows [McLernon et al. (2023)](https://doi.org/10.7326/M22-0844): it
# builds their breast cancer model on the Rotterdam cohort, validates it in the German Breast
# Cancer Study Group (GBSG) cohort, and checks the results against theirs.

# %%
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from survmark import concordance, fit_cox, load_model, validate
from survmark.cohort.units import conversion, written_time
from survmark.model.finish import finish_cox
from survmark.model.step import prepared
from survmark.model.steps import Cap, Spline
from survmark.plots.performance import calibration_plot, decision_plot
from survmark.plots.survival import kaplan_meier
from survmark.plots.theme import readable
from survmark.publish.page import Page, text

# %% tags=["parameters"]
# The model.json to validate. None builds McLernon's model on the Rotterdam cohort.
model: str | None = None
# The validation cohort: a bundled name or the path of a table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# Marker columns to read. None takes the model's.
markers: list[str] | str | None = None
# Clinical columns to read. None takes the model's.
clinical: list[str] | str | None = None
# A column of groups, such as centres, within which patients are compared.
strata: str | None = None
# The model's unit of time, for a model.json that does not state one.
model_time_unit: str | None = None
# Judge predictions up to this time, in the cohort's unit. None takes five years if it can.
predict_at: PositiveFloat | None = None
# First match the markers' means and SDs to the training cohort's, for a new batch or assay.
calibrate: bool = False
# Leave out patients with a gap in any of the model's variables.
complete_cases: bool = False
# Risks above which one might treat, for the table of net benefit.
thresholds: list[Annotated[float, Field(gt=0, lt=1)]] = [0.2, 0.3, 0.4, 0.5, 0.6]

# %% [markdown]
# ## The model
#
# Validation needs the whole model, frozen: coefficients, baseline hazard and every step that turns
# raw values into terms. Refitting any of it on the new patients would test the recipe, and no
# longer the model.

# %%
page = Page(globals())
if model is None:
    page.say(
        "McLernon's model predicts relapse or death within five years of surgery from tumour "
        "size, grade and the number of positive nodes. Nodes are capped at their 99th percentile "
        "and enter as a spline, because the first few raise the risk far more than later ones."
    )
    rotterdam = page.cohort("rotterdam", censor_at=5)
    rotterdam = rotterdam.select(markers=[], clinical=["size_class", "grade3", "nodes"])
    most_nodes = np.quantile(rotterdam.column("nodes"), 0.99, method="inverted_cdf")
    steps = [Cap(columns=["nodes"], high=most_nodes), Spline(columns=["nodes"], knots=[0, 1, 9])]
    fit = fit_cox(prepared(rotterdam, steps))
    frozen = finish_cox(rotterdam, fit, steps=steps, name="McLernon's Rotterdam model")
else:
    frozen = load_model(model)
    page.input(model)

# %%
if model_time_unit and frozen.time_unit and conversion(model_time_unit, frozen.time_unit) != 1:
    raise ValueError(f"The model is timed in {frozen.time_unit}. Leave model_time_unit out.")
frozen = frozen.replace(time_unit=frozen.time_unit or model_time_unit)
training = frozen.training
page.say(
    f"**Model: {text(frozen.name or 'unnamed')}.** Built on {training.patients:,} "
    f"patients with {training.events:,} events, "
    f"followed up to {text(written_time(round(frozen.follow_up, 1), frozen.time_unit))}."
)
terms = pd.DataFrame({"Log hazard ratio": frozen.coef, "Training mean": frozen.centres})
page.table(
    "terms",
    terms.rename(index=readable).rename_axis("Term"),
    caption="The model's terms, after its preprocessing. A patient's risk score adds up each log "
    "hazard ratio times the term's distance from its training mean.",
    digits=5,
)
page.record("coefficients", frozen.coef.head(100))

# %% [markdown]
# ## The new patients
#
# They should be the people in whom the model would be used, with the same starting point, the
# same event and variables measured in the same way. Nothing in a table can check that for you.

# %%
own_markers = list(frozen.markers)
own_clinical = pd.Index(frozen.variables).difference(own_markers, sort=False).tolist()
variables = {"markers": markers or own_markers, "clinical": clinical or own_clinical}
patients = page.cohort(cohort, **page.keywords | variables)
if complete_cases:
    patients = patients.select(markers=own_markers, clinical=own_clinical).complete_cases()
elif gaps := int(np.isnan(patients.values).any(axis=0).sum()):
    page.say(f"{gaps:,} patients have gaps. Any that matter are filled by the model's own rule.")
if len(patients.flow) > 1:
    flow = pd.DataFrame(patients.flow, columns=["Step", "Patients"])
    page.table("flow", flow, caption="The patients who were left out.")
if calibrate:
    frozen = frozen.calibrated_to(patients)
    page.warn(
        "The markers were rescaled to the training cohort's means and SDs, without the outcome. "
        "That assumes a similar mix of patients, and hides any real shift in the markers."
    )
page.model(frozen)

# %% [markdown]
# ## All the measures
#
# One call gives every measure. Each stops follow-up at the same time, so that all of them judge
# the same prediction.

# %%
result = validate(frozen, patients, at=predict_at, seed=seed)
found, when = result.estimates, text(written_time(result.at, result.time_unit))
for note in result.notes:
    page.warn(text(note))
measures = result.table.drop(columns="se")
measures["perfect"] = [0 if key in ("ici", "brier") else 1 for key in found]
measures.columns = ["Estimate", "95% CI, low", "95% CI, high", "Perfect"]
page.table("measures", measures.rename_axis("Measure"), caption=f"Performance up to {when}.")
for key, estimate in found.items():
    page.record(key, {"value": estimate.value, "low": estimate.low, "high": estimate.high})

# %% [markdown]
# ## Does it rank patients correctly?
#
# Harrell's C takes every pair in which we know who had the event first, and asks how often that
# patient had the higher score. A coin toss gives 0.5. Which pairs are known depends on how the
# study was censored, so Uno's C ([Uno et al. 2011](https://doi.org/10.1002/sim.4154)) weights
# each pair by $1/G(t)^2$, where $G(t)$ is the chance of still being followed. The time-dependent
# AUC asks an easier question, and so is usually higher: does a patient with the event by the set
# time outscore one without it?

# %%
groups, harrell = result.groups, found["harrell_c"]
verdict = (
    "better than chance"
    if harrell.low > 0.5
    else "worse than chance"
    if harrell.high < 0.5
    else "not clearly better than chance"
)
page.say(f"Harrell's C is {harrell:.2f}: the model's ranking is **{verdict}**.")
if np.isfinite(groups.hazard_ratio):
    page.say(
        f"Up to {when}, its high-risk group has {groups.hazard_ratio:.2f} times the hazard of its "
        f"low-risk group (95% CI {groups.low:.2f} to {groups.high:.2f})."
    )
    page.record("group_hazard_ratio", groups.hazard_ratio)
shown = patients.censor(result.at)
risk_groups = result.predictions["risk_group"].cat.rename_categories(["Low risk", "High risk"])
page.figure(
    "risk-groups",
    kaplan_meier(shown.outcome, risk_groups),
    caption="Kaplan-Meier curves with 95% bands. The cut is the *training* patients' median "
    "score, so the groups are unequal if the new patients are sicker or healthier.",
    alt="Survival curves of the model's risk groups, with numbers at risk.",
)

# %% [markdown]
# ## Are its risks right?
#
# A model can rank well and still tell every patient a risk that is half the truth. Three checks,
# each stricter than the last, look for that:
#
# 1. **On average.** The Kaplan-Meier risk over the mean predicted risk should be 1.
# 2. **In spread.** The risk score's Cox coefficient in the new patients, the *calibration slope*,
#    should be 1. Overfitting gives less: high risks too high, and low risks too low.
# 3. **At every level.** A smooth curve of observed against predicted risk should follow the
#    diagonal. The *integrated calibration index* (ICI) is the patients' mean distance from it
#    ([Austin et al. 2020](https://doi.org/10.1002/sim.8570)).
#
# The Brier score is the mean squared error of the risks, so it rewards ranking and calibration
# together. Its scaled form is the share of that error saved, against giving everyone the same risk.


# %%
def reading(estimate, below, above):
    """What an interval says about a measure that should be 1."""
    if estimate.high < 1 or estimate.low > 1:
        return f"**{below if estimate.high < 1 else above}**"
    return "the interval includes 1, the ideal"


if np.isfinite(found["slope"].value):
    spread = reading(found["slope"], "scores are spread too widely", "scores are too cautious")
    page.say(f"The calibration slope is {found['slope']:.2f}: {spread}.")
if result.calibration:
    level = reading(found["observed_expected"], "risks are too high", "risks are too low")
    page.say(
        f"Observed/expected is {found['observed_expected']:.2f}: {level}. A patient's predicted "
        f"risk lies {100 * found['ici'].value:.1f} percentage points from the curve on average, "
        f"and within {100 * result.calibration.e90:.1f} for nine in ten. Some of that is chance."
    )
    page.figure(
        "calibration",
        calibration_plot(result.calibration, time_unit=result.time_unit),
        caption=f"Calibration at {when}, with 95% intervals. Above the diagonal, the model "
        "understates risk. Trust the curve only where the histogram shows patients. Both risks "
        "ignore competing causes.",
        alt="Observed against predicted risk, above a histogram of the predictions.",
    )

# %% [markdown]
# ## Would acting on it help?
#
# Suppose that a treatment is worth giving above a risk $p$. Choosing $p$ = 20% says that finding
# one patient who will relapse is worth treating four who will not. *Net benefit* counts on those
# terms ([Vickers et al. 2008](https://doi.org/10.1186/1472-6947-8-53)):
#
# $$\text{net benefit} = \frac{\text{true positives}}{n}
#   - \frac{\text{false positives}}{n} \cdot \frac{p}{1-p}.$$
#
# A model is useful only where it beats both simple policies: treat everyone, and treat no one.
# The range of thresholds comes from the treatment's harms and benefits, never from the curve.

# %%
if result.decision is not None:
    page.figure(
        "decision-curve",
        decision_plot(result.decision),
        caption=f"Net benefit of treating by the predicted risk at {when}, with its 95% band. The "
        "model helps where its curve lies above both of the others.",
        alt="Net benefit against threshold for the model, treating all and treating none.",
    )
    chosen = validate(frozen, patients, at=result.at, thresholds=thresholds).decision
    own, everyone = (rows.set_index("threshold") for _, rows in chosen.groupby("model"))
    benefit = own[["treated", "net_benefit", "low", "high"]].assign(
        all=everyone["net_benefit"], gain=own["net_benefit"] - everyone["net_benefit"].clip(lower=0)
    )
    benefit.columns = ["Treated", "Net benefit", "95% CI, low", "95% CI, high", "Treat all", "Gain"]
    benefit.index = pd.Index([f"{100 * risk:g}%" for risk in own.index], name="Threshold")
    page.table(
        "net-benefit",
        100 * benefit,
        caption="Net benefit per 100 patients. The gain is over the better of treating all and "
        "treating none: that many more true positives, for no more false ones.",
        digits=1,
    )
    page.record("net_benefit", benefit["Net benefit"])

# %% [markdown]
# ## Published against found

# %%
as_published = model is None and cohort == "gbsg" and result.at == 5 and len(patients) == 686
if as_published and not (strata or time or event):
    # The published code reads these at 4.99 years, as its tools need patients followed beyond it.
    just_before = validate(frozen, patients, at=4.99).estimates
    ratio = found["observed_expected"]
    shortcut = np.exp(1.959964 / np.sqrt(shown.event.sum()))
    ratio_as_published = replace(ratio, low=ratio.value / shortcut, high=ratio.value * shortcut)
    printed = {
        "harrell_c": ("Harrell's C", found["harrell_c"], "0.65 0.62 0.69"),
        "uno_c": ("Uno's C", found["uno_c"], "0.64 0.60 0.67"),
        "auc": ("AUC at 4.99 years", just_before["auc"], "0.68 0.62 0.73"),
        "observed_expected": ("Observed/expected", ratio_as_published, "1.0174 0.906 1.143"),
        "slope": ("Calibration slope", found["slope"], "1.0562 0.816 1.297"),
        "ici": ("Integrated calibration index", found["ici"], "0.030"),
        "brier": ("Brier score at 4.99 years", just_before["brier"], "0.22"),
        "scaled_brier": ("Scaled Brier score at 4.99 years", just_before["scaled_brier"], "0.10"),
    }
    for key, (name, estimate, figures) in printed.items():
        theirs = figures.split()
        values = zip(theirs, [estimate.value, estimate.low, estimate.high], strict=False)
        ours = [f"{value:.{len(figure) - 2}f}" for figure, value in values]
        layout = "{} ({} to {})" if len(theirs) > 1 else "{}"
        page.claim(
            key,
            claim=f"{name} of the Rotterdam model in GBSG",
            published=layout.format(*theirs),
            found=layout.format(*ours),
            verdict="holds" if ours == theirs else "does not hold",
        )
    page.claims()
    page.say(
        "The published figures are those that the paper's companion code prints. Its interval for "
        r"observed/expected, repeated here, takes $1/\sqrt{\text{events}}$ as the standard error "
        "of the log ratio. That is right only for rare events with little censoring; the interval "
        f"in the table of measures ({ratio.low:.3f} to {ratio.high:.3f}) assumes neither."
    )
else:
    page.say("Published figures exist only for McLernon's model in `gbsg` at five years.")

# %% [markdown]
# ## What to do differently today
#
# - **Report more than C.** None of the book's three studies checked absolute risk. Ranking
#   survives a move to a new hospital more easily than calibration does.
# - **Fix the time, the cut and the thresholds first.** Any of them chosen after a look at the new
#   outcomes makes a fit out of the validation.
# - **Go by the intervals.** One that includes the ideal value does not show good calibration
#   unless it is also narrow.
# - **Mind competing causes.** These risks describe a world where nothing else ends follow-up. If
#   many patients die of other causes first, they overstate what will really happen.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# Rerun with `predict_at` set to 2. Which measures move, and why could a model be well calibrated
# at five years but not at two?

# %% tags=["solution"]
earlier = validate(frozen, patients, at=0.4 * result.at)
pd.DataFrame({f"at {run.at:g}": run.table["value"] for run in (earlier, result)}).round(3)

# %% [markdown] tags=["solution"]
# All of them can move, since each counts only the events up to that time. The baseline hazard is
# a whole curve, and two cohorts can reach the same five-year risk by different paths. The Brier
# score falls mainly because early events are rarer, which is why its scaled form is the one to
# compare.

# %% [markdown] tags=["exercise"]
# Double every coefficient, as bad overfitting might. Before you run it, say what will happen to
# Harrell's C, the calibration slope and the scaled Brier score.

# %% tags=["solution"]
doubled = frozen.replace(coefficients=tuple(2 * frozen.coef))
overfitted = validate(doubled, patients, at=result.at)
pd.DataFrame({"frozen": result.table["value"], "doubled": overfitted.table["value"]}).round(3)

# %% [markdown] tags=["solution"]
# The order of the patients is unchanged, so C and the AUC cannot see the damage. The slope halves,
# and the measures of absolute risk show what patients would be wrongly told.

# %% [markdown] tags=["exercise"]
# Compute Harrell's C within the high-risk group alone. The model is the same, so why does C change?

# %% tags=["solution"]
high = shown.take(result.predictions["risk_group"] == "high")
round(concordance(high.time, high.event, frozen.predict(high)), 3)

# %% [markdown] tags=["solution"]
# C measures the patients as well as the model: the more alike they are, the harder they are to
# rank. So a lower C in a new cohort need not mean wrong coefficients, and the calibration slope
# tells the two apart. Every GBSG patient has positive nodes, which makes that cohort more alike
# than Rotterdam's.
