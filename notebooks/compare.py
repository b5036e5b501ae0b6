# %% [markdown]
# # Comparing strategies: which model should I use?

# %%
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from survmark import Strategy, compare, metrics, plots, screen, stepwise, validation
from survmark.cohort import cohort_table
from survmark.imputation import missingness
from survmark.model import fill_median
from survmark.publish import Page, statements, text
from survmark.selection import Groundwork

# %% tags=["parameters"]
# A bundled cohort's name, or the path of your table.
cohort: str = "parisi-public"
from survmark.publish.shared import *

# The strategies to compare; lasso-5 is the lasso cut down to five markers. Default: all that suit.
strategies: list[str] | None = None
# The most markers that any model may need.
max_markers: PositiveInt | None = None
# The model to describe and save: recommended, smallest, or the name of a strategy in the race.
save: str = "recommended"
# Random partitions into folds.
repeats: PositiveInt = 5
# Folds in each partition.
folds: PositiveInt = 5
# Leave out one stratum (study) at a time, in place of random folds.
by_study: bool = False
# How to put the markers of different batches on one scale; auto standardises, if there is a batch.
adjust: Literal["auto", "standardise", "combat"] | None = "auto"
# Bootstrap samples of the out-of-fold predictions.
bootstraps: PositiveInt = 500
# Cores to use; -1 means all.
n_jobs: int = -1

# %% tags=["hide-input"]
page = Page(globals())
patients = page.cohort(cohort, **page.keywords)

# %%
scaling = "standardise" if adjust == "auto" else adjust
result = compare(
    patients,
    strategies=strategies,
    max_markers=max_markers,
    repeats=repeats,
    folds=folds,
    by_study=by_study,
    at=predict_at,
    adjust=scaling,
    bootstraps=bootstraps,
    seed=seed,
    n_jobs=n_jobs,
)
model, held_out = result.model_of(save), result.predictions_of(save)

# %% tags=["hide-input"]
page.model(model)
page.say(statements.plain_answer(result, patients, model.name))
if warning := statements.events_warning(patients):
    page.warn(warning)
if not patients.time_unit:
    page.say("No `time_unit` is set, and `validate` will need one to judge this model's risks.")
horizon = statements.when(result.at, patients.time_unit)
# A search that takes another path on another processor moves C by about this much.
page.record("C", result.summary["c_index"].sort_index(), error=0.004)
page.record("expected C", result.expected.value, error=0.004)
page.record("recommended", result.recommended)
page.record("smallest", result.smallest)
if result.gain is not None:
    page.record("gain from markers", result.gain.value, error=0.004)
    page.record("gains", result.gains["value"])
if np.isfinite(result.evidence.p):
    page.record("markers add value", "yes" if result.markers_add_value else "no")
    page.record("added value p", result.evidence.p)

# %% [markdown]
# Every way of building a model looks good on the patients who built it. This report runs each
# strategy on the same folds of one cohort, with every step repeated inside each training set. The
# rest of the page is the evidence for the answer above, in the order in which a paper would give
# it.

# %% [markdown] tags=["example"]
# [Your own cohort](../how-to/own-cohort.md) shows the one command that makes this report.

# %% [markdown]
# ## The patients

# %% tags=["hide-input"]
page.patients(patients)
page.table("cohort", cohort_table(patients), caption="The cohort.")
gaps = missingness(patients).query("missing > 0")
if len(gaps):
    shown = gaps.assign(share=gaps["share"].map("{:.1%}".format)).rename(columns=str.capitalize)
    caption = "Variables with gaps, worst first. Every patient is modelled, gaps or not."
    page.table("missing", shown, caption=caption, rows=12)
else:
    page.say("No variable has a missing value.")
with page.optional("The sample size"):
    candidates, score = len(patients.design().columns), held_out["risk_score"]
    needed = validation.sample_size(patients.outcome, candidates, result.at, score=score)
    caption = f"{needed} Curves and selection ask for more, and penalties for fewer."
    page.table("sample-size", needed.table.rename(columns=str.capitalize), caption=caption)

# %% [markdown]
# ## The strategies, side by side
#
# A strategy is everything between raw rows and a finished model. Each built-in one puts
# measurements on a scale that skew and outliers cannot distort, starts from the same curved
# clinical model, and shrinks what its markers add. Harrell's C is the chance that, of two held-out
# patients, the one whose event comes first has the higher score.
#
# The highest C in a table is partly luck, and more so the longer the table. To take the luck out,
# we draw a bootstrap sample of patients, pick the strategy that does best on them, and score it on
# the patients that the sample missed ([Tsamardinos et al.
# 2018](https://doi.org/10.1007/s10994-018-5714-4)). The average of those scores is the expected
# performance at the top of this page.

# %% tags=["hide-input"]
summary = result.table().assign(Method=pd.Series(statements.descriptions(result)))
page.table(
    "strategies",
    summary.assign(Markers=summary["Markers"].map("{:,.1f}".format)),
    caption="Held-out C with its 95% interval, and the mean number of markers in a model."
    + " Competing events count as censoring here." * bool(model.competing),
)
page.figure(
    "strategies",
    result.plot(),
    caption="Judge two strategies by their paired difference (middle and right), not by whether "
    "their intervals on the left overlap: both meet the same easy and hard patients. These "
    "intervals do not allow for looking at many strategies; the expected C does.",
)
if len(result.differences):
    page.table(
        "differences",
        result.differences.rename_axis(["Against", "Strategy"]),
        caption="The paired differences in C.",
        rows=len(result.summary) - 1,
    )
for name, reason in result.skipped.items():
    page.say(f"*{text(name)}* was left out: {text(reason)}.")
if result.repeated_rows:
    page.warn(f"{result.repeated_rows:,} rows seem to repeat a patient. None straddles a split.")

# %% [markdown]
# ## What do the markers add?
#
# That is two questions. A test says whether they hold information that the clinical variables lack.
# The gains say how much better the predictions become. A gain's interval is wide, and often spans
# zero when the test is clear, so it is no test.

# %% tags=["hide-input"]
if result.challenger:
    filled = result.held_out.names[result.yardstick] != "clinical"
    page.table(
        "gains",
        result.gains.rename(columns={"value": "Gain"}).rename_axis("Measure"),
        caption=f"What {text(result.challenger)} adds to the clinical model in held-out patients, "
        "with 95% intervals; above zero is better. Only C is corrected for picking the strategy."
        + f" Risks are by {horizon}, and the threshold is the average risk."
        * (len(result.gains) > 1)
        + " Here the clinical model too fills its gaps with the markers' help." * filled,
        digits=4,
    )
else:
    page.say("No strategy that could be saved used a marker, so there is no gain to measure.")

# %%
alone = None  # each marker by itself, on the scale that the strategies gave it
if patients.markers:
    with page.optional("The table of markers one by one"):
        alone = screen(fill_median(Groundwork(patients, scaling).scaled))

# %% tags=["hide-input"]
if alone is not None:
    ratios = validation.hazard_ratios(alone["coef"], alone["se"])[["hazard_ratio", "low", "high"]]
    page.table(
        "univariable",
        ratios.join(alone[["p", "q"]]).sort_values("p", kind="stable"),
        caption="Each marker alone and unadjusted, with gaps at the median. A unit is about one "
        "SD, unless the marker has only two values or a fixed form. q is the false discovery rate.",
        rows=12,
    )

# %% [markdown]
# ## How many markers, and which?
#
# Every marker costs money and tissue, so a smaller panel that predicts as well is the better one.
# But a panel can predict well while its members are arbitrary: correlated markers stand in for one
# another. Trust a *marker* only if most resamples choose it.

# %% tags=["hide-input"]
caption = "Performance against panel size. Up and to the left is better."
page.figure("panel-size", result.plot("size"), caption=caption)
if heat_map := result.plot("stability"):
    page.figure(
        "stability",
        heat_map,
        caption=f"The percentage of {result.repeats * result.folds} training sets in which each "
        "strategy chose each marker. They overlap, so a new cohort would agree less.",
    )

# %% [markdown]
# ## The model
#
# ### What each variable does

# %%
effects = trends = None
if model.terms:
    with page.optional("The account of each variable"):
        effects = validation.Effects(model, patients)
        trends = effects.proportional_hazards()

# %% tags=["hide-input"]
if not model.terms:
    page.say("The model gives everyone the same score.")
if effects and effects.curves:
    which = f"its {len(effects.curves)} weightiest" if effects.others else "its"
    units = f" Markers are in the units of {text(effects.batch)}." if model.batch else ""
    page.figure(
        "curves",
        effects.plot(),
        caption=f"The model's own hazard ratios for {which} variables, against the median or the "
        f"first level. A twentieth of the patients lie between two ticks.{units}",
    )
    page.table(
        "hazard-ratios",
        effects.hazard_ratios(),
        caption="Read off those curves, between the quartiles where they differ. Shrunk or "
        "selected effects have no honest interval; the [marker chapter](marker.ipynb) gives one "
        "for a marker chosen in advance.",
        digits=2,
    )
if trends is not None:
    caption = "Does each variable's effect, as the model has it, change with time?"
    page.table("proportional-hazards", trends, caption=caption)
    each = trends["p"].iloc[:-1]
    advice = (
        "Read the hazard ratios as averages over follow-up, and consider a shorter `censor_at`, "
        "or `strata`."
    )
    if changing := text(", ".join(each.index[each * len(each) < 0.05])):
        page.say(f"Allowing for the many tests, these change with time: {changing}. {advice}")
    elif trends["p"].iloc[-1] < 0.05:
        page.say(f"Taken together, the effects change with time; no one stands out. {advice}")
    else:
        page.say("No effect clearly changes with time.")

# %% [markdown]
# ### The whole equation
#
# `survmark predict model.json patients.csv --out risks.csv` does this arithmetic.

# %% tags=["hide-input"]
with page.optional("The equation"):
    page.equation(validation.equation(model, patients, [result.at / 2, result.at, 2 * result.at]))
causes = "allow for the competing event" if model.competing else "ignore competing causes"
page.say(f"{statements.group_rule(model)} Absolute risks {causes}.")
with page.optional("The nomogram"):
    if chart := plots.nomogram(model, patients, result.at):
        caption = "The model for a ruler: add up each variable's points, and read off the risk."
        page.figure("nomogram", chart, caption=caption)

# %% [markdown]
# ## Would it help a patient?
#
# C judges only the ranking. A patient's *risk* must also be right (calibration), and a decision
# based on it must do more good than harm ([net benefit](primer-judging.ipynb)). Both are judged
# by each patient's prediction from the fold in which they were held out.

# %%
known = held_out[["risk", "clinical_risk"]].notna().all(axis="columns").to_numpy()
outcome, own, at = patients.outcome.take(known), held_out[known], result.at
can_judge = known.any() and metrics.can_judge(outcome, at)
decisions = measures = None
if can_judge:
    with page.optional("The check of absolute risks"):
        rivals = {"clinical": own["clinical_risk"]} if patients.clinical else {}
        decisions = metrics.decision_curve(outcome, rivals | {model.name: own["risk"]}, at)
        calibration = metrics.calibration_curve(outcome, own["risk"], at)
        measures = {
            "Brier score": metrics.brier_score(outcome, own["risk"], at),
            "Observed over expected": metrics.observed_over_expected(outcome, own["risk"], at),
            "Calibration slope": metrics.calibration_slope(outcome, own["risk_score"]),
            "Mean calibration error (ICI)": calibration.ici,
        }

# %% tags=["hide-input"]
if measures:
    found = pd.DataFrame(map(vars, measures.values()), pd.Index(measures, name="Measure"))
    page.record("held out", found["value"])
    page.table(
        "performance",
        found.drop(columns="se").rename(columns={"value": "Estimate"}),
        caption=f"Risks by {horizon} in {known.sum():,} held-out patients, with 95% intervals. "
        "The ratio and the slope should be near 1, and the others low.",
    )
    caption = f"Calibration at {horizon}. On the diagonal, predictions come true."
    page.figure("calibration", calibration.plot(), caption=caption)
if decisions is not None:
    page.figure(
        "decision-curve",
        decisions.plot(),
        caption="Net benefit of treating patients above each threshold of risk. A model is useful "
        "only where it beats treating all, treating none and any simpler model.",
    )
if not can_judge and result.by_study:
    page.warn("A held-out study has no baseline hazard, so absolute risks cannot be checked.")
elif not can_judge:
    page.warn(f"Absolute risks cannot be checked at {horizon}: choose another `predict_at`.")
with page.optional("The risk groups"):
    groups = validation.compare_groups(patients.outcome, held_out["risk_group"])
    ratio = plots.written_ratio(groups.hazard_ratio, groups.low, groups.high)
    page.figure(
        "risk-groups",
        plots.kaplan_meier(patients.outcome, held_out["risk_group"]),
        caption="Held-out patients, split at the median of each fold's training set. Hazard ratio, "
        f"high against low{', within strata' * bool(patients.strata)}: {ratio}.",
    )

# %% [markdown]
# ## For your paper

# %% tags=["hide-input"]
page.methods(statements.methods_paragraph(result, patients, model, censor_at=censor_at))
printed = ["equation-steps", "equation", "baseline"]
topics = {
    "follow_up": "cohort",
    "characteristics": ["cohort", "columns", "missing"],
    "sample_size": "sample-size",
    "missing": "methods",
    "forms": ["methods", "curves"],
    "unadjusted": "univariable",
    "checks": ["proportional-hazards", "strategies"],
    "performance": ["strategies", "gains", "performance", "calibration", "decision-curve"],
    "risk_groups": "risk-groups",
    "equation": printed,
}
page.checklist("REMARK", topics)
page.checklist("TRIPOD+AI", topics)
tables = ["flow", "cohort", "sample-size", "strategies", "gains", "curves", "hazard-ratios"]
checks = ["proportional-hazards", "performance", "calibration", "decision-curve", "risk-groups"]
with page.optional("The Word file"):
    page.manuscript([*tables, *checks, "nomogram", *printed])

# %% [markdown]
# Cross-validation says how the model does in patients like these. Before anyone is treated by it,
# [validate](validate.ipynb) it in another hospital's.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Compare the sign average cut down to 1, 3 and 10 markers. How small can the panel be?

# %% tags=["solution"]
light = dict(repeats=2, folds=folds, bootstraps=100, seed=seed)
panels = [f"sign-average-{size}" for size in (1, 3, 10)]
sizes = compare(patients, strategies=panels, **light)
print(f"The smallest within 0.01 of the best is {sizes.smallest}.")
sizes.table()

# %% [markdown] tags=["solution"]
# Set the differences against the width of the intervals before you believe the order.

# %% [markdown] tags=["exercise"]
# Write a strategy of your own: backward selection among only the five strongest markers. Where must
# the screening go, and why?


# %% tags=["solution"]
def screen_then_step(training, seed):
    strongest = screen(training)["p"].nsmallest(5).index
    return stepwise(training.select(markers=strongest), strict=False)


own = [Strategy("screen, then step", screen_then_step), "smooth"]
compare(patients.complete_cases(), strategies=own, **light).table()

# %% [markdown] tags=["solution"]
# Inside the function, which sees only training patients. Screening the whole cohort first would let
# the test patients vote for the markers on which they are then scored.

# %% [markdown] tags=["exercise"]
# Shuffle the outcomes and compare several strategies. What does the best one score, before and
# after the correction for picking it?

# %% tags=["solution"]
rng, race = np.random.default_rng(seed), [*panels, "clinical", "smooth"]
nulls = [compare(patients.permuted(rng), strategies=race, **light) for _ in range(8)]
best = np.mean([null.summary["c_index"].max() for null in nulls])
corrected = np.mean([null.expected.value for null in nulls])
print(f"Over eight shuffles, the best scores {best:.3f}, and {corrected:.3f} once corrected.")

# %% [markdown] tags=["solution"]
# Every strategy's true C is 0.5, and the best of several gains from luck. The correction takes away
# the part that is due to picking. What remains is the luck of the cohort itself, which only more
# patients can shrink.
