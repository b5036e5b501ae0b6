# %% [markdown]
# # Survival curves and the log-rank test
#
# A pathologist measures a protein in each tumour. *Do women with much of it stay well for longer
# than women with little?* We need a survival curve for each group that allows for censoring and
# assumes no shape, and a way to tell a real gap between two curves from chance.
#
# After this chapter you will be able to
#
# - work out the Kaplan-Meier and Nelson-Aalen estimates and the log-rank test by hand;
# - read a published survival curve, and know which part of it to distrust;
# - recognise two failures: patients who leave because they are ill, and hazards that cross.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field, PositiveFloat

# A bundled cohort's name, or the path of your own table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# The column whose groups are compared (a measurement is split at its median); by default the
# first marker.
group: str | None = None
# In the simulation, how many times faster the frailer patients drop out than the others.
dropout_ratio: PositiveFloat = 6.0
# Simulated trials of each kind.
replicates: Annotated[int, Field(ge=2)] = 400

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter, NelsonAalenFitter
from lifelines.statistics import logrank_test, multivariate_logrank_test
from lifelines.utils import restricted_mean_survival_time

from survmark import Outcome
from survmark.plots import kaplan_meier, line_chart
from survmark.publish import Lesson, as_groups, rescaled, six_patients, text
from survmark.resampling import generator, run_tasks
from survmark.validation import compare_groups, written_p

page = Lesson(globals())

# %% [markdown]
# ## By hand: one event at a time
#
# To be free of relapse at five years, a woman must get past each earlier moment at which someone
# relapsed. At each such time $t_j$ we count the **risk set**, the $n_j$ patients still followed and
# still well just before it, and the $d_j$ events among them.
# [Kaplan and Meier (1958)](https://doi.org/10.1080/01621459.1958.10501452) multiply the chances of
# getting past. The **Nelson-Aalen** estimate of the cumulative hazard adds up the same fractions:
#
# $$
# \hat S(t) = \prod_{t_j \le t} \left(1 - \frac{d_j}{n_j}\right),
# \qquad \hat H(t) = \sum_{t_j \le t} \frac{d_j}{n_j}.
# $$
#
# Our [six patients](primer-time-to-event.ipynb) have times 1, 2+, 3, 5, 6+ and 7+, where a plus
# marks censoring.
#
# | Year | Risk set | Relapses | Survival | Cumulative hazard |
# |---|---|---|---|---|
# | 1 | A B C D E F | A | $5/6$ | $1/6$ |
# | 3 | C D E F | C | $5/6 \times 3/4 = 5/8$ | $1/6 + 1/4 = 5/12$ |
# | 5 | D E F | D | $5/8 \times 2/3 = 5/12$ | $5/12 + 1/3 = 3/4$ |
#
# B counts in the first risk set and then leaves without making the curve drop. She only makes the
# later drops larger. (A patient censored at the very time of an event still counts as at risk for
# it.) Now the same in code, checked against lifelines.

# %%
six = six_patients()
relapse_times = six.time[six.event == 1].to_numpy()
at_risk = np.array([(six.time >= t).sum() for t in relapse_times])
survival, cumulative_hazard = np.cumprod(1 - 1 / at_risk), np.cumsum(1 / at_risk)

curve = KaplanMeierFitter().fit(six.time, six.event)
hazard = NelsonAalenFitter().fit(six.time, six.event)
np.testing.assert_allclose(survival, [5 / 6, 5 / 8, 5 / 12])
np.testing.assert_allclose(survival, curve.predict(relapse_times))
np.testing.assert_allclose(cumulative_hazard, hazard.predict(relapse_times))

# %% [markdown]
# The uncertainty comes from the same counts, by **Greenwood's formula**:
#
# $$
# \operatorname{Var} \hat S(t) \approx \hat S(t)^2 \sum_{t_j \le t} \frac{d_j}{n_j (n_j - d_j)}.
# $$
#
# At five years the sum is $1/30 + 1/12 + 1/6 = 17/60$, and the standard error is $0.22$. Small risk
# sets dominate the sum. lifelines builds its interval on the scale of $\log(-\log S)$, which keeps
# it between 0 and 1.

# %%
greenwood = np.sum(1 / (at_risk * (at_risk - 1)))
stretch = np.exp(1.96 * np.sqrt(greenwood) / -np.log(survival[-1]))
interval = survival[-1] ** np.array([stretch, 1 / stretch])
np.testing.assert_allclose(interval, curve.confidence_interval_.loc[5], rtol=1e-3)

# %% tags=["hide-input"]
page.say(
    f"Five-year survival is {survival[-1]:.0%}, with a 95% interval from {interval[0]:.0%} to "
    f"{interval[1]:.0%}, by hand and by lifelines. Six patients tell us very little."
)
page.record("six_survival", survival.tolist())

# %% [markdown]
# ## By hand: the log-rank test
#
# A, C and E have a high marker. If the marker does not matter, each relapse is equally likely to
# fall on anyone in the risk set. So if a share $p_j$ of the risk set is marker-high, we *expect*
# $p_j$ of a relapse in that group, with the variance of a coin toss, $p_j(1 - p_j)$.
#
# | Year | High, of those at risk | Observed | Expected | Variance |
# |---|---|---|---|---|
# | 1 | 3 of 6 | 1 | $1/2$ | $1/4$ |
# | 3 | 2 of 4 | 1 | $1/2$ | $1/4$ |
# | 5 | 1 of 3 | 0 | $1/3$ | $2/9$ |
# | Total | | $O = 2$ | $E = 4/3$ | $V = 13/18$ |
#
# The **log-rank** statistic is $(O - E)^2 / V = 8/13$. If the groups have the same hazard, and
# there are enough events, it follows a chi-square distribution with one degree of freedom. With
# $d_j$ tied events, the expectation is $d_j p_j$ and the variance
# $d_j p_j (1 - p_j)(n_j - d_j)/(n_j - 1)$.

# %%
share = np.array([six.marker[six.time >= t].mean() for t in relapse_times])
excess = six.marker[six.event == 1].sum() - share.sum()
statistic = excess**2 / np.sum(share * (1 - share))

high, low = six[six.marker == 1], six[six.marker == 0]
test = logrank_test(high.time, low.time, high.event, low.event)
np.testing.assert_allclose([statistic, test.test_statistic], 8 / 13)

# %% tags=["hide-input"]
page.say(
    f"Both give {statistic:.3f}, and {written_p(test.p_value)}. That does not show that the "
    "marker is useless. With three events, the test could hardly have found anything."
)
page.record("six_log_rank", statistic)

# %% [markdown]
# ## Real patients

# %% tags=["hide-input"]
patients = rescaled(page.open(cohort))
groups = as_groups(patients.column(group or patients.markers[0]))
if groups.isna().any():
    page.warn(f"Patients with no {text(groups.name)} ({groups.isna().sum():,}) are left out.")
    patients, groups = patients.take(groups.notna()), groups.dropna()
horizon = page.horizon(patients)
data = pd.DataFrame({"time": patients.time, "event": patients.event, "group": groups.array})

# %% [markdown]
# The table `data` has a time, an event and a group for each patient. We fit a curve to each group
# and take three summaries from it: the survival at a set time, the **median** (where the curve
# first reaches one half), and the **restricted mean** (the area under the curve up to that time,
# which is the average event-free time within it).

# %% [markdown] tags=["example"]
# In the book's cohorts, ER and PR are the tumour's oestrogen and progesterone receptors.

# %%
curves, summary = {}, {}
for name, members in data.groupby("group", observed=True):
    fit = curves[name] = KaplanMeierFitter().fit(members.time, members.event)
    known = horizon <= members.time.max() or fit.predict(horizon) == 0  # never read past the end
    summary[name] = {
        "Patients": len(members),
        "Events": members.event.sum(),
        "Survival (%)": 100 * fit.predict(horizon) if known else np.nan,
        "Median": fit.median_survival_time_,
        "Restricted mean": restricted_mean_survival_time(fit, t=horizon) if known else np.nan,
    }
comparison = multivariate_logrank_test(data.time, data.group, data.event)

# %% tags=["hide-input"]
page.figure(
    "curves",
    kaplan_meier(Outcome.of(data.time, data.event, unit=patients.time_unit), data.group),
    caption="Kaplan-Meier curves. Each band is a 95% interval for one time at a time, "
    "not for the whole curve at once.",
)
summary = pd.DataFrame(summary).T.replace(np.inf, np.nan).rename_axis("Group")
page.table(
    "summary",
    summary,
    caption=f"Survival at {page.when(horizon)}, and the mean restricted to that time. Times are in "
    f"{text(page.unit)}. A dash means that the curve does not get that far.",
    digits=1,
)
page.say(
    f"The log-rank statistic is {comparison.test_statistic:.1f} ({written_p(comparison.p_value)}). "
    + (
        "Chance alone would seldom part the curves so far. The test does not say by how much they "
        "differ, nor why: these groups may differ in other ways too."
        if comparison.p_value < 0.05
        else "Chance alone could part the curves this far. That is no proof that they are the "
        "same: see how large a difference the bands leave room for."
    )
)
if patients.outcome.competing.any():
    page.warn(
        "Competing events count as censoring here, so one minus a curve overstates the risk. "
        "The primer's chapter on competing risks says what to draw instead."
    )
if patients.strata:
    within = compare_groups(Outcome.of(data.time, data.event, strata=patients.stratum), data.group)
    page.warn(
        f"The curves and that test pool the strata ({text(patients.strata)}), so they mix "
        "differences between strata with those between groups. Adding up observed and expected "
        f"events within each stratum, the *stratified* log-rank test, gives {written_p(within.p)}."
    )
page.record("log_rank", comparison.test_statistic)
page.record("survival_percent", summary["Survival (%)"].dropna())

# %% [markdown]
# Read a survival plot from the bottom up. The numbers at risk say how many patients hold up each
# part of the curve; at the right-hand end, a cliff or a plateau may be the work of one or two. To
# say how long a cohort was followed, swap the roles of event and censoring. This *reverse
# Kaplan-Meier* curve estimates how long patients would have been watched had none had the event.
#
# The Nelson-Aalen curves hold the same information in another form. Their *slope* is the hazard, so
# they show when the groups differ.

# %%
watched = KaplanMeierFitter().fit(data.time, 1 - data.event).median_survival_time_
estimator = NelsonAalenFitter(nelson_aalen_smoothing=False)  # ties as above
hazards = {
    name: estimator.fit(rows.time, rows.event).cumulative_hazard_.iloc[:, 0]
    for name, rows in data.groupby("group", observed=True)
}

# %% tags=["hide-input"]
page.figure(
    "cumulative-hazard",
    line_chart(
        pd.DataFrame(hazards).loc[: data.time.quantile(0.95)],
        f"Time ({page.unit})",
        "Cumulative hazard",
        style={"drawstyle": "steps-post"},
    ),
    caption="Nelson-Aalen curves, until a twentieth of the patients remain. A straight stretch is "
    "a constant hazard. Where two curves run parallel, the groups' hazards are equal.",
)
if np.isfinite(watched):
    page.say(
        f"The median follow-up is {watched:.1f} {text(page.unit)} by reverse Kaplan-Meier. The "
        f"median of the recorded times is {data.time.median():.1f}, since events cut them short."
    )
    page.record("median_follow_up", watched)

# %% [markdown]
# ## Where Kaplan-Meier fails: leaving for a reason
#
# The estimate lets those who stay speak for those who leave. Here half of the simulated patients
# are frail, with five times the hazard of the rest, and we cannot see who they are. We vary who
# drops out. The cohort is huge, so any gap from the truth is bias.

# %%
years = np.linspace(0, 10, 101)
truth = (np.exp(-0.25 * years) + np.exp(-0.05 * years)) / 2


def with_dropout(ratio, size=20_000):
    rng = generator(seed, "dropout")
    frail = rng.random(size) < 0.5
    relapse = rng.exponential(1 / np.where(frail, 0.25, 0.05))
    leaves = rng.exponential(1 / (0.3 * np.where(frail, ratio, 1) / (ratio + 1)))
    fit = KaplanMeierFitter().fit(np.minimum(relapse, leaves), relapse <= leaves)
    return fit.predict(years).to_numpy()


estimates = {
    "Truth": truth,
    "Everyone drops out alike": with_dropout(1),
    f"The frail drop out {dropout_ratio:g} times as fast": with_dropout(dropout_ratio),
}

# %% tags=["hide-input"]
estimates = pd.DataFrame(estimates, years)
page.figure(
    "dropout",
    line_chart(estimates, "Years", "Share free of relapse", percent=True, ylim=(0, 1.02)),
    caption="Kaplan-Meier estimates from 20,000 simulated patients, under two kinds of dropout.",
    alt="The true survival curve, an estimate that lies on it, and an estimate made "
    "when dropout depends on frailty.",
)
true, alike, selective = estimates.iloc[-1]
page.say(
    f"True ten-year survival is {true:.0%}. Heavy dropout that is blind to frailty gives "
    f"{alike:.0%}. When the frail leave {dropout_ratio:g} times as fast, the estimate is "
    f"{selective:.0%}."
)
page.record("ten_year_survival", estimates.iloc[-1])

# %% [markdown]
# No test on the times and events can reveal this, because the evidence left with the patients. You
# have to know *why* they were censored. Be wary when many were lost before the study closed, or
# when the groups were lost at different rates.
#
# ## Where the log-rank test fails: hazards that cross
#
# The test adds observed minus expected events over the whole follow-up. It is at its best when one
# group's hazard is a constant multiple of the other's. If a group does worse early and better
# later, the two parts cancel. We simulate trials of 150 patients a group, followed for 5 to 10
# years, in three worlds. The third is built to cancel. (`compare_groups` is survmark's log-rank
# test, which is faster in a loop.)

# %%
worlds = {  # the second group's hazard before and after year 2; the first group's is 0.15
    "No difference": (0.15, 0.15),
    "Proportional hazards": (0.24, 0.24),
    "Crossing hazards": (0.26, 0.065),
}


def draw_trial(rates, rng, size=150):
    arm = np.repeat([0, 1], size)
    early, late = (np.where(arm, rate, 0.15) for rate in rates)
    first, second = rng.exponential(1 / early), 2 + rng.exponential(1 / late)
    relapse, censoring = np.where(first < 2, first, second), rng.uniform(5, 10, len(arm))
    return Outcome.of(np.minimum(relapse, censoring), relapse <= censoring), arm


def is_significant(rates, replicate):
    return compare_groups(*draw_trial(rates, generator(seed, "trial", replicate))).p < 0.05


power = {
    name: np.mean(run_tasks(is_significant, rates, range(replicates), n_jobs=n_jobs, label=name))
    for name, rates in worlds.items()
}

# %% tags=["hide-input"]
panels = {
    name: pd.DataFrame(
        {
            "First group": np.exp(-0.15 * years),
            "Second group": np.exp(-early * years.clip(max=2) - late * (years - 2).clip(min=0)),
        },
        years,
    )
    for name, (early, late) in worlds.items()
}
page.figure(
    "crossing",
    line_chart(
        {f"{name}\np < 0.05 in {power[name]:.0%}": lines for name, lines in panels.items()},
        "Years",
        "Share free of relapse",
        percent=True,
        ylim=(0, 1.02),
    ),
    caption=f"True survival in three worlds, and how often the log-rank test was significant in "
    f"{replicates:,} trials (standard error at most {50 / replicates**0.5:.1f} points).",
    alt="Three pairs of survival curves: identical, steadily parting, and crossing.",
)
first, second = 1 - panels["Crossing hazards"].iloc[20]
page.say(
    f"With no difference, the test should raise a false alarm in 5% of trials, and did in "
    f"{power['No difference']:.1%}. It found the proportional difference in "
    f"{power['Proportional hazards']:.0%} and the crossing one in {power['Crossing hazards']:.0%}, "
    f"although there the two-year risks are {first:.0%} and {second:.0%}. Look at the curves "
    "before you believe a large p value."
)
page.record("power", power)

# %% [markdown]
# ## In the three studies
#
# - [Chacolla](gene-signature.ipynb) splits a gene score at its median and draws a curve for each
#   half. The log-rank test assumes that the groups were formed without sight of the outcomes. For
#   patients whose outcomes chose the genes, its p value means nothing, as
#   [Fooling yourself](primer-fooling-yourself.ipynb) shows.
# - The [qPCR chapter](qpcr.ipynb) carries those risk groups to a few new patients. Count the events
#   before you read anything into such curves.
# - The Nelson-Aalen estimate returns in [imputation](imputation.ipynb), as a way to tell an
#   imputation model about the outcome.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** B is traced: she was still well at year 4. Recompute five-year survival. Then
# suppose instead that she relapsed at year 4. Where does our first answer, $5/12$, lie?

# %% [markdown] tags=["solution"]
# If she is censored at 4, she joins the risk set of year 3: $5/6 \times 4/5 \times 2/3 = 4/9$. If
# she relapses at 4, nobody is censored before year 5, and the estimate is the plain share still
# well, $2/6$. Our first answer lies between: it gave B the average future of C, D, E and F.

# %% tags=["solution"]
for relapsed, by_hand in ((0, 4 / 9), (1, 2 / 6)):
    traced = six.copy()
    traced.loc["B", ["time", "event"]] = 4, relapsed
    found = KaplanMeierFitter().fit(traced.time, traced.event).predict(5)
    np.testing.assert_allclose(found, by_hand)
    print(f"{found:.4f}")

# %% [markdown] tags=["exercise"]
# **Rerun with another `group`.** Try each of the cohort's first few variables. Which parts the
# curves most clearly? Does that make it the best marker to add to what doctors already know?

# %% tags=["solution"]
for name in patients.variables[:6]:
    if patients.column(name).nunique() > 1:
        split = as_groups(patients.column(name)).dropna()
        result = compare_groups(Outcome.of(data.time[split.index], data.event[split.index]), split)
        print(f"{split.name}: chi-square {result.chi_square:.1f} on {result.df} df")

# %% [markdown] tags=["solution"]
# Not necessarily. Each test looks at one variable alone, and variables that travel together (large
# tumours tend to have more positive nodes) each take credit for the other. Splitting at the median
# also throws information away. The [Cox model](primer-cox.ipynb) mends both.

# %% [markdown] tags=["exercise"]
# **Rerun with `dropout_ratio = 0.2`,** so that it is the robust patients who stop coming to the
# clinic. Predict the direction of the bias first.

# %% tags=["solution"]
print(f"estimate {with_dropout(0.2)[-1]:.0%}, truth {truth[-1]:.0%}")
assert with_dropout(0.2)[-1] < truth[-1]

# %% [markdown] tags=["solution"]
# The frail are over-represented among those who stay, so the hazard is overstated and the curve is
# too low. Dependent censoring can bias in either direction.

# %% [markdown] tags=["exercise"]
# **Rescue the crossing trial.** Draw one large trial from the crossing world. Test it with the
# log-rank test, and again with `weightings="wilcoxon"`, which weights each event by the number at
# risk. Should you report whichever is smaller?

# %% tags=["solution"]
trial, arm = draw_trial(worlds["Crossing hazards"], generator(seed, "one"), 2000)
for weights in (None, "wilcoxon"):
    result = multivariate_logrank_test(trial.time, arm, trial.event, weightings=weights)
    print(f"{weights or 'log-rank'}: {written_p(result.p_value)}")

# %% [markdown] tags=["solution"]
# The Wilcoxon weights stress early events, so the late ones cancel less. But choosing a test after
# seeing the curves inflates the false alarms: fix it in advance. When curves cross, no single
# number says which group does better. Report the difference in survival at stated times, or in
# restricted mean ([Royston and Parmar 2013](https://doi.org/10.1186/1471-2288-13-152)).
