# %% [markdown]
# # Checking a model
#
# A Cox model gives a tidy table whether or not it suits the data. *Does a marker matter as much in
# the tenth year as in the first? Is the tenth positive lymph node as bad as the first?* The model
# has assumed an answer to each.
#
# After this chapter you will be able to
#
# - compute Schoenfeld and martingale residuals, and know what each can reveal;
# - detect hazards that are not proportional, and use periods or strata to cope;
# - let an effect bend, with a spline.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field

# A bundled cohort's name, or the path of your own table.
cohort: str = "rotterdam"
from survmark.publish.shared import *

# The simulated marker's hazard ratio after year 3; until then it is 2.5.
late_ratio: Annotated[float, Field(ge=0.2, le=5)] = 1.0
# Simulated studies of each size.
replicates: Annotated[int, Field(ge=2)] = 200

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, NelsonAalenFitter
from scipy.stats import chi2

from survmark import Cohort, fit_cox, proportional_hazards
from survmark.metrics import spline_terms
from survmark.plots import line_chart
from survmark.publish import (
    Lesson,
    as_groups,
    is_continuous,
    lifelines_table,
    rescaled,
    six_patients,
    text,
)
from survmark.resampling import generator, run_tasks
from survmark.validation import written_p

page = Lesson(globals())

# %% [markdown]
# ## By hand: two kinds of residual
#
# A residual is what happened minus what the model expected. The [last chapter](primer-cox.ipynb)
# fitted a hazard ratio of $r = 2.56$ to our six patients. There are two ways to ask what it
# expected.
#
# **At each event, who?** The **Schoenfeld residual** is the marker of the patient who had the
# event, minus the weighted mean of her risk set. These are the terms of the score, so they add up
# to zero. If they run positive early and negative late, the marker's effect is fading.
#
# | Year | Her marker | Expected marker | Residual | Step in $\hat H_0$ |
# |---|---|---|---|---|
# | 1 | 1 | $r/(r + 1) = 0.72$ | $+0.28$ | $1/(3r + 3) = 0.094$ |
# | 3 | 1 | $r/(r + 1) = 0.72$ | $+0.28$ | $1/(2r + 2) = 0.140$ |
# | 5 | 0 | $r/(r + 2) = 0.56$ | $-0.56$ | $1/(r + 2) = 0.219$ |
#
# **For each patient, how many?** The **martingale residual** is her number of events, 0 or 1, minus
# the hazard that she accumulated while followed. A relapsed early: $1 - 0.094r = +0.76$. E lasted
# well despite a high marker: $0 - (0.094 + 0.140 + 0.219)r = -1.16$. If these run positive over
# some range of a variable, the model understates the risk there.

# %%
six = six_patients()
r = (1 + np.sqrt(17)) / 2
schoenfeld = np.array([1, 1, 0]) - np.array([r / (r + 1), r / (r + 1), r / (r + 2)])
steps = pd.Series({1: 1 / (3 * r + 3), 3: 1 / (2 * r + 2), 5: 1 / (r + 2)})
martingale = six.event - r**six.marker * [steps[steps.index <= t].sum() for t in six.time]

library = CoxPHFitter().fit(six, "time", "event")
theirs = {kind: library.compute_residuals(six, kind) for kind in ("schoenfeld", "martingale")}
np.testing.assert_allclose(theirs["schoenfeld"].marker, schoenfeld, atol=1e-3)
np.testing.assert_allclose(theirs["martingale"].martingale.sort_index(), martingale, atol=1e-3)

# %% tags=["hide-input"]
page.say(
    "lifelines agrees. The six martingale residuals are "
    + ", ".join(f"{name} ${value:+.2f}$" for name, value in martingale.items())
    + ". They cannot exceed 1 and have no lower limit. *Deviance residuals* are the same numbers "
    "made more symmetric, which is better for spotting single patients whom the model gets wrong."
)
page.record("six_martingale", martingale)

# %% [markdown]
# ## Are the hazards proportional?

# %% tags=["hide-input"]
patients = rescaled(page.small_model(page.open(cohort)))
data = lifelines_table(patients)
by_stratum = "stratum" if patients.strata else None

# %% [markdown]
# [Grambsch and Therneau (1994)](https://doi.org/10.1093/biomet/81.3.515) showed that a Schoenfeld
# residual, suitably scaled and added to $\hat\beta$, is a noisy reading of the coefficient *at that
# moment*. Under proportional hazards the readings have no trend in time. lifelines gives the
# readings, and `proportional_hazards` tests for a trend, as R's `cox.zph` does. A category is
# tested whole.

# %%
model = CoxPHFitter().fit(data, "time", "event", strata=by_stratum)
scaled = model.compute_residuals(data, "scaled_schoenfeld")
variable_of = np.array(patients.variables)[patients.design().variable]  # for each column
trend = proportional_hazards(fit_cox(patients)).loc[variable_of].set_axis(model.params_.index)
worst = trend.chisq.idxmax()

readings = pd.DataFrame({"time": data.time[scaled.index], "beta": scaled[worst]})
readings["beta"] += model.params_[worst]
period = pd.qcut(readings.time, min(8, len(readings) // 5), labels=False, duplicates="drop")
periods = readings.groupby(period)

# %% tags=["hide-input"]
height, margin = periods.beta.mean(), 1.96 * periods.beta.sem()
averages = pd.DataFrame(
    {"x": periods.time.median(), "y": height, "low": height - margin, "high": height + margin}
)
page.figure(
    "schoenfeld",
    line_chart(
        pd.DataFrame(
            {"The model's one coefficient": model.params_[worst]}, [0, 1.1 * averages.x.max()]
        ),
        f"Time ({page.unit})",
        "Log hazard ratio for one unit",
        points=averages.assign(name="Scaled Schoenfeld residuals"),
        reference=("No effect", 0),
    ),
    caption=f"The coefficient of {text(worst)}, the variable with the strongest trend. Each point "
    "averages an equal share of the events, with a 95% interval.",
)

# %% [markdown]
# The test says whether there is a trend, and not whether it matters. For that, fit the model twice:
# once with follow-up stopped at the median event time, and once to the patients who are still at
# risk after it.


# %%
def early_and_late(study, split):
    periods = study.censor(split), study.take(study.time > split)
    return [fit_cox(period, strict=False) for period in periods]


event_times = data.time[data.event == 1]
split = event_times[event_times < event_times.max()].median()
early, late = early_and_late(patients, split)

# %% tags=["hide-input"]
names = model.params_.index
over_time = pd.DataFrame(
    {
        "Overall": model.hazard_ratios_,
        "Early": np.exp(early.coef.where(early.se.notna())).set_axis(names),
        "Late": np.exp(late.coef.where(late.se.notna())).set_axis(names),
        "Trend chi-square": trend.chisq,
        "p": trend.p,
    },
    names,
).rename_axis("Variable")
page.table(
    "proportional-hazards",
    over_time,
    caption=f"Hazard ratios for one unit: overall, before and after {page.when(round(split, 1))}.",
)
_, before, after, _, p = over_time.loc[worst]
page.say(
    f"The strongest trend is in *{text(worst)}* ({written_p(p)}), whose hazard ratio goes from "
    f"{before:.3f} to {after:.3f}. "
    + (
        f"That could well be chance, in the most extreme of {len(names)} tests."
        if p * len(names) >= 0.05
        else "The effect changes direction, and the overall ratio describes neither period."
        if (before - 1) * (after - 1) < 0
        else "The overall ratio is an average over a changing effect."
    )
)
page.record("trend_statistics", trend.chisq)
page.record("strongest_trend", worst)

# %% [markdown]
# ### Strata
#
# If the offending variable is the one you care about, report its effect by period, as above. If you
# only need to adjust for it, **stratify**: give each of its groups a baseline hazard of its own,
# $h_{0s}(t)\,e^{\beta x}$. Risk sets then hold only patients of the same stratum. The baselines may
# cross as they like; the price is that the variable gets no hazard ratio.

# %%
groups = as_groups(data[worst])
layers = data.assign(layer=groups.cat.codes).drop(columns=worst)
if len(names) > 1:
    stratified = CoxPHFitter().fit(
        layers, "time", "event", strata=["layer", by_stratum] if by_stratum else "layer"
    )

# %% tags=["hide-input"]
hazards = {
    name: NelsonAalenFitter().fit(rows.time, rows.event).cumulative_hazard_.iloc[:, 0]
    for name, rows in data.groupby(groups, observed=True)
}
hazards = pd.DataFrame(hazards).loc[event_times.quantile(0.02) : event_times.quantile(0.99)]
page.figure(
    "log-cumulative-hazard",
    line_chart(
        hazards.where(hazards > 0),
        f"Time ({page.unit})",
        "Cumulative hazard (log scale)",
        style={"drawstyle": "steps-post"},
        yscale="log",
    ),
    caption="The groups that become strata, unadjusted. On this scale, proportional hazards would "
    "keep the curves a constant height apart. Papers call it a log-minus-log plot.",
)
if len(names) > 1:
    moved = ((stratified.params_ - model.params_) / model.standard_errors_).abs().dropna()
    page.say(
        f"With {text(worst)} as strata, the coefficient that moves most is that of "
        f"{text(moved.idxmax())}: its hazard ratio goes from "
        f"{model.hazard_ratios_[moved.idxmax()]:.3f} to "
        f"{stratified.hazard_ratios_[moved.idxmax()]:.3f}, or by {moved.max():.1f} standard errors."
    )
else:
    page.warn("The stratified fit is skipped: the model has no other variable to estimate.")

# %% [markdown]
# ## Is each effect a straight line?
#
# The model gives every extra unit of a variable the same hazard ratio. A **restricted cubic
# spline** relaxes that. It adds a column or two, built from the variable, that let the line bend
# smoothly between a few *knots* and stay straight beyond them. The straight line is a special case,
# so a likelihood-ratio test compares the two. We try it on each measurement in turn.

# %%
straight = fit_cox(patients)
splines, bends = {}, {}
for name in filter(lambda name: is_continuous(data[name]), names):
    knots = np.unique(data[name].quantile([0.05, 0.35, 0.65, 0.95]))
    if len(knots) > 2:
        terms = spline_terms(data[name].to_numpy(), knots)
        extended = patients.with_markers([f"spline term {k}" for k in range(len(terms))], terms)
        curved = fit_cox(extended, strict=False)
        gain = 2 * (curved.loglik - straight.loglik)
        splines[name] = knots, curved.coef.to_numpy()
        bends[name] = {"Chi-square": gain, "df": len(terms), "p": chi2.sf(gain, len(terms))}

# %% tags=["hide-input"]
if bends:
    bends = pd.DataFrame(bends).T.rename_axis("Variable")
    page.table("linearity", bends, caption="Tests of a spline against a straight line.")
    bent = bends.p.idxmin()
    (knots, coef), values, column = splines[bent], data[bent], names.get_loc(bent)
    grid = np.append(np.linspace(*values.quantile([0.01, 0.99]), 200), values.median())
    lines = {
        "Straight line": straight.coef.iloc[column] * grid,
        "Spline": coef[column] * grid + coef[len(names) :] @ spline_terms(grid, knots),
    }
    lines = pd.DataFrame(lines, grid)
    page.figure(
        "spline",
        line_chart(
            (lines - lines.iloc[-1]).iloc[:-1],
            bent,
            "Log hazard ratio, against the median",
        ),
        caption=f"The effect of {text(bent)}, the variable with the clearest bend, with the other "
        "variables held fixed. Few patients lie at the ends, so trust the curve least there.",
    )
    cuts = [-np.inf, *np.unique(values.quantile([0.25, 0.5, 0.75, 0.9, 0.98])), np.inf]
    counts = data[["event"]].assign(value=values, residual=straight.residuals("martingale"))
    bins = counts.groupby(pd.cut(values, cuts), observed=True)
    balance = {
        bent: [
            f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"
            for low, high in zip(bins.value.min(), bins.value.max(), strict=True)
        ],
        "Patients": bins.size().to_numpy(),
        "Events": bins.event.sum().to_numpy(),
        "Expected": (bins.event.sum() - bins.residual.sum()).to_numpy(),
        "Sum of residuals": bins.residual.sum().to_numpy(),
    }
    page.table(
        "martingale",
        pd.DataFrame(balance),
        caption="Martingale residuals of the straight-line model. A sum that is more than about "
        "twice the square root of the expected count marks a range where the line is wrong.",
        digits=1,
    )
    page.say(
        f"The straight line does not fit {text(bent)} ({written_p(bends.p[bent])}). A marker that "
        "is correlated with a badly modelled variable can look useful merely by mending the fit."
        if bends.p[bent] * len(bends) < 0.05
        else "Allowing for the number of tests, no variable shows a clear bend. With few events "
        "that is weak comfort."
    )
    page.record("linearity_statistics", bends["Chi-square"])
else:
    page.warn("This section is skipped: no variable has enough distinct values for a spline.")

# %% [markdown]
# ## Where it fails: an effect that fades
#
# Let a marker multiply the hazard by 2.5 for three years, and by `late_ratio` afterwards. What does
# a model with one hazard ratio report, and would we notice? We follow one huge cohort for different
# lengths of time. Then we compare the early and late coefficients in studies of ordinary size.


# %%
def fading(size, ratio, rng):
    marker = np.arange(size) % 2
    first, second = (rng.exponential(10 / hazard**marker) for hazard in (2.5, ratio))
    relapse = np.where(first < 3, first, 3 + second)
    frame = pd.DataFrame({"time": relapse, "event": 1, "marker": marker})
    return Cohort(frame, time="time", event="event", markers=["marker"])


def notices(design, replicate):
    study = fading(*design, generator(seed, "fading", replicate)).censor(10)
    early, late = early_and_late(study, 3)
    z = (early.coef - late.coef) / np.hypot(early.se, late.se)
    return abs(z["marker"]) > 1.96


def noticed(size, ratio):
    tasks = range(replicates)
    return np.mean(run_tasks(notices, (size, ratio), tasks, n_jobs=n_jobs, label="Studies"))


huge = fading(50_000, late_ratio, generator(seed, "huge"))
reported = {end: np.exp(fit_cox(huge.censor(end)).coef["marker"]) for end in (2, 5, 10, 20)}
detection = {size: noticed(size, late_ratio) for size in (60, 200, 600)}

# %% tags=["hide-input"]
page.say(
    "The same marker in the same patients has a hazard ratio of "
    + ", ".join(f"**{ratio:.2f}** after {end} years" for end, ratio in reported.items())
    + ". Unless hazards are proportional, the ratio depends on how long the study ran, and two "
    "honest studies can disagree.\n\nWith ten years of follow-up, the comparison of periods was "
    "significant in "
    + ", ".join(f"**{share:.0%}** of studies of {size}" for size, share in detection.items())
    + f" patients ({replicates:,} studies each). Small studies miss large departures, and huge "
    "ones flag trivial ones. Judge the size of the change, and not only its p value."
)
page.record("ratio_by_follow_up", {str(end): ratio for end, ratio in reported.items()})
page.record("detection_by_size", {str(size): share for size, share in detection.items()})

# %% [markdown]
# ## In the three studies
#
# - [Parisi and colleagues](nested-cv.ipynb) model 15-year breast-cancer-specific survival in women
#   aged up to 88, with oestrogen receptor among the variables and marker scores entered as straight
#   lines. Every section of this chapter applies.
# - When [series are merged](microarray.ipynb), each has its own patients and treatments, so this
#   book makes each a stratum.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** Add up the six martingale residuals. Why must they come to that?

# %% [markdown] tags=["solution"]
# Zero. Each step of the baseline hazard shares one event among its risk set, so the patients'
# expected events add up to the three that happened.

# %% tags=["solution"]
np.testing.assert_allclose(martingale.sum(), 0, atol=1e-12)

# %% [markdown] tags=["exercise"]
# **Rerun with `late_ratio = 2.5`,** so that the hazards are proportional. How often should the
# comparison of periods be significant? Does the length of follow-up still matter?

# %% tags=["solution"]
steady = fading(50_000, 2.5, generator(seed, "huge"))
for end in (2, 5, 10, 20):
    ratio = np.exp(fit_cox(steady.censor(end)).coef["marker"])
    print(f"{end} years: {ratio:.2f}")
    assert abs(ratio - 2.5) < 0.2
print(f"significant in {noticed(200, 2.5):.1%} of studies")

# %% [markdown] tags=["solution"]
# About 5%, the test's false-alarm rate. Every length of follow-up now estimates the same ratio, and
# longer studies only estimate it more precisely.

# %% [markdown] tags=["exercise"]
# **Rerun with `censor_at`** at the median event time. What happens to the evidence against
# proportional hazards? Has the problem gone away?

# %% tags=["solution"]
early_on = proportional_hazards(early)
both = pd.DataFrame({"All": proportional_hazards(straight).chisq, "Early": early_on.chisq})
print(both.round(1).to_string())
rose = both.drop("GLOBAL").query("Early > All").index
print(f"The evidence rises for: {', '.join(rose) or 'no variable'}")

# %% [markdown] tags=["solution"]
# Read every row. An effect that changes slowly has less time to show it, so its statistic falls.
# But one that changes mostly in the first years stands out more clearly once the later ones are
# gone. Stopping early is a fair remedy only if you test again, and the model then says nothing
# about later years.
