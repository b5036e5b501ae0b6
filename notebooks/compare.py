# %% [markdown]
# # Comparing strategies: which model should I use?

# %%
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from survmark import Strategy, compare, screen, stepwise
from survmark.cohort.describe import cohort_table
from survmark.cohort.units import written_time
from survmark.cox.inference import hazard_ratios
from survmark.imputation.gaps import missingness
from survmark.metrics.calibration import calibration_curve
from survmark.metrics.net_benefit import decision_curve
from survmark.model.cox import proportional_hazards
from survmark.model.steps import fill_median
from survmark.plots.comparison import size_against_performance, stability_map, strategy_intervals
from survmark.plots.forest import forest
from survmark.plots.performance import calibration_plot, decision_plot
from survmark.plots.survival import kaplan_meier
from survmark.publish.page import Page, text
from survmark.publish.statements import events_warning, methods_paragraph, plain_answer
from survmark.selection.strategies import STRATEGIES, named_strategy
from survmark.validation.anatomy import (
    baseline_table,
    equation_table,
    plain_refit,
)
from survmark.validation.groups import compare_groups

# %% tags=["parameters"]
# A bundled cohort's name, or the path of your table.
cohort: str = "parisi-public"
from survmark.publish.shared import *

# Names of the strategies to compare. Default: all that suit the cohort.
strategies: list[str] | None = None
# Random partitions into folds.
repeats: PositiveInt = 5
# Folds in each partition.
folds: PositiveInt = 5
# Leave out one stratum (study) at a time, in place of random folds.
by_study: bool = False
# How to put the markers of different batches on one scale, if batch names a column.
adjust: Literal["standardise", "combat"] | None = "standardise"
# Bootstrap samples of the out-of-fold predictions.
bootstraps: PositiveInt = 500
# Cores to use; -1 means all.
n_jobs: int = -1

# %% tags=["hide-input"]
page = Page(globals())
patients = page.cohort(cohort, **page.keywords)
result = compare(
    patients,
    strategies=strategies,
    repeats=repeats,
    folds=folds,
    by_study=by_study,
    at=predict_at,
    adjust=adjust,
    bootstraps=bootstraps,
    seed=seed,
    n_jobs=n_jobs,
)

# %% tags=["hide-input"]
page.say(plain_answer(result, patients))
if warning := events_warning(patients):
    page.warn(warning)
page.model(result.model)
# A search that takes another path on another processor moves C by about this much.
page.record("C", result.summary["c_index"].sort_index(), error=0.004)
page.record("expected C", result.expected.value, error=0.004)
page.record("recommended", result.recommended, error=0)
if result.gain is not None:
    page.record("gain from markers", result.gain.value, error=0.004)
    page.record("markers add value", "yes" if result.markers_add_value else "no", error=0)

# %% [markdown]
# Each of the three studies promotes one method and judges it in its own way. This report runs them
# and their usual rivals on one cohort, on the same folds, with every step repeated inside each
# training set. The rest of the page is the evidence for the answer above, in the order in which a
# paper would give it. [Your own cohort](../how-to/own-cohort.md) shows the one command that makes
# it.

# %% [markdown]
# ## The patients

# %% tags=["hide-input"]
flow = pd.DataFrame(patients.flow, columns=["Step", "Patients"])
page.table("flow", flow, caption="Patient flow. Nobody is left out for a missing variable.")
page.table("cohort", cohort_table(patients), caption="The cohort.")
gaps = missingness(patients).query("missing > 0")
if len(gaps):
    shown = gaps.assign(share=gaps["share"].map("{:.1%}".format)).rename(columns=str.capitalize)
    page.table("missing", shown, caption="Variables with gaps, worst first.", rows=12)
else:
    page.say("No variable has a missing value.")

# %% [markdown]
# ## The strategies, side by side
#
# A strategy is everything between raw rows and a finished model. Harrell's C is the chance that, of
# two held-out patients, the one whose event comes first has the higher score.
#
# The highest C in a table is partly luck, and more so the longer the table. To take the luck out,
# we draw a bootstrap sample of patients, pick the strategy that does best on them, and score it on
# the patients that the sample missed ([Tsamardinos et al.
# 2018](https://doi.org/10.1007/s10994-018-5714-4)). The average of those scores is the expected
# performance at the top of this page.

# %% tags=["hide-input"]
described = {name: recipe.description for name, recipe in STRATEGIES.items()}
summary = result.summary.rename(columns={"c_index": "C", "markers": "Markers"})
page.table(
    "strategies",
    summary.assign(
        Markers=summary["Markers"].map("{:,.1f}".format), Method=summary.index.map(described)
    ),
    caption="Held-out C with its 95% interval, and the mean number of markers in a model.",
)
page.figure(
    "strategies",
    strategy_intervals(result),
    caption="Judge two strategies by their paired difference (middle and right), not by whether "
    "their intervals on the left overlap: both meet the same easy and hard patients. These "
    "intervals do not allow for looking at many strategies; the answer at the top does.",
    alt="Each strategy's held-out C and its differences from the clinical and recommended models.",
)
if len(result.differences):
    page.table(
        "differences",
        result.differences.rename_axis(["Against", "Strategy"]),
        caption="The paired differences in C.",
        rows=len(result.summary) - 1,
    )

# %% tags=["hide-input"]
for name, reason in result.skipped.items():
    page.say(f"*{text(name)}* was not run: {text(reason)}.")
if result.repeated_rows:
    page.warn(f"{result.repeated_rows:,} rows seem to repeat a patient. None straddles a split.")

# %% [markdown]
# ## How many markers, and which?
#
# Every marker costs money and tissue, so a smaller panel that predicts as well is the better one.
# But a panel can predict well while its members are arbitrary: correlated markers stand in for one
# another. Trust a *marker* only if most resamples choose it.

# %% tags=["hide-input"]
page.figure(
    "panel-size",
    size_against_performance(result.summary),
    caption="Performance against panel size. Up and to the left is better.",
    alt="Scatter plot of each strategy's held-out C against its mean number of markers.",
)
choosers = result.stability.loc[:, result.stability.gt(0).any() & result.stability.lt(1).any()]
if choosers.size:
    page.figure(
        "stability",
        stability_map(choosers),
        caption=f"The share of {result.repeats * result.folds} training sets in which each "
        "strategy chose each marker. Those sets overlap, so a new cohort would agree less.",
        alt="Heat map of how often each strategy selected each of the most selected markers.",
    )

# %% tags=["hide-input"]
alone = screen(fill_median(patients)).sort_values("p", kind="stable")
ratios = hazard_ratios(alone["coef"], alone["se"])[["hazard_ratio", "low", "high"]]
page.table(
    "univariable",
    ratios.join(alone[["p", "q"]]),
    caption="Each marker alone, per unit, with gaps at the median. q is the false discovery rate.",
    rows=10,
)

# %% [markdown]
# ## The recommended model
#
# A patient's risk score is $\sum_j \beta_j (x_j - c_j)$, with the coefficients $\beta_j$ and
# centres $c_j$ below. Her chance of staying free of the event until time $t$ is
# $S_0(t)^{\exp(\text{score})}$, where $S_0$ is the baseline survival. That ignores competing
# causes, such as death from other diseases. `survmark predict model.json patients.csv --out
# risks.csv` does the arithmetic, gaps and rescaling included.

# %% tags=["hide-input"]
model, horizon = result.model, written_time(result.at, patients.time_unit)
scale = f" Markers are first standardised within each {text(model.batch)}." if model.batch else ""
if model.terms:
    page.table(
        "equation",
        equation_table(model, patients).rename(columns=str.capitalize),
        caption=f"The equation, weightiest term first. A score above {model.cut:.4f} is high "
        f"risk.{scale}",
        digits=4,
        rows=25,
    )
baseline = baseline_table(model, [result.at * share for share in (0.5, 1, 2)]).dropna(how="all")
page.table(
    "baseline",
    baseline.rename(index=lambda at: written_time(at, patients.time_unit)),
    caption="Baseline survival $S_0(t)$" + (" in each stratum." if model.strata else "."),
    digits=4,
)

# %% [markdown]
# ### Hazard ratios and proportional hazards

# %% tags=["hide-input"]
refit = plain_refit(model, patients)
if refit.se.notna().any():
    page.figure(
        "hazard-ratios",
        forest(refit.table(), xlabel="Hazard ratio per unit (95% CI)"),
        caption="**Post-selection** hazard ratios, from an ordinary Cox refit of the model's "
        "clinical variables and up to ten leading markers. The same patients chose those markers, "
        "and filled gaps count as known, so the ratios are too extreme and the intervals too "
        "narrow.",
        alt="Forest plot of post-selection hazard ratios with 95% intervals.",
    )
    trends = proportional_hazards(refit)
    page.table("proportional-hazards", trends, caption="Does each effect change with time?")
    trends = trends.iloc[:-1]
    changing = trends.index[trends["p"] < 0.05 / len(trends)]
    page.say(
        f"Allowing for {len(trends)} tests, the effect of {text(', '.join(changing))} changes with "
        "time. Read its hazard ratio as an average over follow-up, and consider a shorter "
        "`censor_at`, or `strata`."
        if len(changing)
        else f"Allowing for {len(trends)} tests, no effect clearly changes with time."
    )
else:
    page.say("The recommended model has no term with a hazard ratio to show.")

# %% [markdown]
# ## Would it help a patient?
#
# C judges only the ranking. A patient needs her *number* to be right (calibration), and a decision
# based on it to do more good than harm (net benefit). Both use each patient's prediction from the
# fold that held her out. The [primer](primer-judging.ipynb) explains how to read them.

# %% tags=["hide-input"]
held_out = result.predictions
known = held_out[["risk", "clinical_risk"]].notna().all(axis="columns").to_numpy()
outcome = patients.outcome.take(known)
risks = {result.recommended: held_out["risk"][known]}
if patients.clinical:
    risks["clinical"] = held_out["clinical_risk"][known]
by_horizon = outcome.time <= result.at
assessable = by_horizon.any() and outcome.event[by_horizon].any() and not by_horizon.all()
if assessable:
    curve = calibration_curve(outcome, risks[result.recommended], result.at)
    page.figure(
        "calibration",
        calibration_plot(curve, time_unit=patients.time_unit),
        caption=f"Calibration at {text(horizon)} in {known.sum():,} held-out patients. On the "
        f"diagonal, predictions come true. The mean gap from it (ICI) is {curve.ici:.3f}.",
        alt="Observed against predicted risk, with the diagonal of perfect calibration.",
    )
    page.figure(
        "decision-curve",
        decision_plot(decision_curve(outcome, risks, result.at)),
        caption="Net benefit of treating patients above each threshold of risk. A model is useful "
        "only at thresholds where it beats treating all, treating none and any simpler model.",
        alt="Decision curves of the recommended model, the clinical model and treating everyone.",
    )
elif result.by_study:
    page.warn("A held-out study has no baseline hazard, so absolute risks cannot be checked.")
else:
    page.warn(f"Absolute risks cannot be checked at {text(horizon)}: choose another `predict_at`.")

# %% tags=["hide-input"]
groups = compare_groups(patients.outcome, held_out["risk_group"])
split = (
    f" Hazard ratio, high against low: {groups.hazard_ratio:.2f} ({groups.low:.2f} to "
    f"{groups.high:.2f})."
    if np.isfinite(groups.hazard_ratio)
    else ""
)
page.figure(
    "risk-groups",
    kaplan_meier(patients.outcome, held_out["risk_group"]),
    caption=f"Held-out patients, split at the median score of each fold's training set.{split}",
    alt="Kaplan-Meier curves of the held-out low-risk and high-risk groups, with numbers at risk.",
)

# %% [markdown]
# ## For your paper

# %% tags=["hide-input"]
page.say("> " + methods_paragraph(result, patients, censor_at=censor_at, seed=seed))
remark = {
    8: ("Candidate variables", "Methods paragraph"),
    9: ("Sample size (its rationale is yours to add)", "Methods paragraph"),
    10: ("Statistical methods, selection and missing data", "Methods paragraph"),
    11: ("Handling of marker values and cut-points", "Methods paragraph; the equation"),
    12: ("Flow of patients, and events", "The patients"),
    13: ("Patient characteristics and missing values", "The patients"),
    15: ("Univariable analyses", "How many markers, and which?"),
    16: ("Multivariable estimates with intervals", "Hazard ratios"),
    17: ("Markers beside standard prognostic variables", "The strategies; hazard ratios"),
    18: ("Checks of assumptions, and internal validation", "Proportional hazards; the strategies"),
}
page.table(
    "remark",
    pd.DataFrame.from_dict(remark, orient="index", columns=["Asks for", "Where"]).rename_axis(
        "Item"
    ),
    caption="The items of the [REMARK](https://doi.org/10.1093/jnci/dji237) checklist that this "
    "report covers. Objectives, patients, specimens, assays, design and endpoints (1 to 7), the "
    "markers' relation to other variables (14) and the discussion (19, 20) are yours to write.",
)

# %% [markdown]
# Cross-validation says how the model does in patients like these. Before anyone is treated by it,
# [validate](validate.ipynb) it in another hospital's.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Rerun with `strategies` set to sign averages of 1, 3 and 10 markers. How small can the panel be?

# %% tags=["solution"]
light = dict(repeats=2, folds=folds, bootstraps=100, seed=seed)
panels = [named_strategy("sign-average", label=f"top {k}", size=k) for k in (1, 3, 10)]
page.table("exercise-size", compare(patients, strategies=panels, **light).summary, caption="Sizes.")

# %% [markdown] tags=["solution"]
# Compare the differences with the width of the intervals. When the markers are correlated, a few
# carry most of what all carry, and a small cohort cannot tell the sizes apart.

# %% [markdown] tags=["exercise"]
# Write a strategy of your own: backward selection among only the five strongest markers. Where must
# the screening go, and why?


# %% tags=["solution"]
def screen_then_step(training, seed):
    strongest = screen(training)["p"].nsmallest(5).index
    return stepwise(training.select(markers=strongest), strict=False)


own = [Strategy("screen, then step", screen_then_step), "ridge"]
found = compare(patients.complete_cases(), strategies=own, **light)
page.table("exercise-own", found.summary, caption="A strategy of your own, on complete cases.")

# %% [markdown] tags=["solution"]
# Inside the function, which sees only training patients. Screening the whole cohort first would let
# the test patients vote for the markers on which they are then scored.

# %% [markdown] tags=["exercise"]
# Shuffle the outcomes and compare several strategies. What does the best one score, before and
# after the correction for picking it?

# %% tags=["solution"]
rng, shuffles = np.random.default_rng(seed), []
for _ in range(8):
    null = compare(patients.permuted(rng), strategies=[*panels, "clinical", "ridge"], **light)
    shuffles.append(
        {"Best in the table": null.summary["c_index"].max(), "Corrected": null.expected.value}
    )
page.table("exercise-null", pd.DataFrame(shuffles).agg(["mean", "std"]), caption="Eight shuffles.")

# %% [markdown] tags=["solution"]
# Every strategy's true C is 0.5, yet on average the best of five lies above it. The correction
# takes away the part that is due to picking, so it is the lower figure. What remains is the luck of
# the cohort itself, which only more patients can shrink.
