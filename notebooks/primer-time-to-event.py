# %% [markdown]
# # Time to an event
#
# A woman has had surgery for breast cancer, and asks: *how likely is it to come back, and when?* To
# answer, we look at earlier patients. But when we look, many of them are still well. We know how
# long they have lasted so far, and not how long they will last. Survival analysis is the statistics
# of such unfinished waiting times.
#
# After this chapter you will be able to
#
# - say what a study's clock, event and censoring are;
# - read a survival curve and a hazard curve, and turn one into the other;
# - explain why the average follow-up time describes the study more than the disease.
#
# You need some pandas and first-year statistics. The [glossary](../glossary.md) holds every new
# term. Each chapter is a notebook: download it, change a value under *Show parameters*, and run it
# again.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field

# A bundled cohort's name, or the path of your own table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# The simulated hazard's Weibull shape: below 1 it falls with time, and above 1 it rises.
shape: Annotated[float, Field(ge=0.3, le=5)] = 1.5
# Simulated studies for each length of follow-up.
replicates: Annotated[int, Field(ge=2)] = 200

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from lifelines import ExponentialFitter, KaplanMeierFitter, LogNormalFitter, WeibullFitter
from scipy.special import gamma
from scipy.stats import chi2

from survmark.plots import follow_up_plot, line_chart
from survmark.publish import Lesson, six_patients, text
from survmark.resampling import generator, run_tasks

page = Lesson(globals())

# %% [markdown]
# ## A clock, an event and a last visit
#
# Every analysis starts with two choices. The **time origin** starts each patient's clock:
# diagnosis, surgery or entry to a trial. The **event** stops it. The same patients give different
# answers for different events, so find out which one a paper means.
#
# | Outcome | The event is | A patient who dies of something else |
# |---|---|---|
# | Overall survival | death from any cause | has the event |
# | Relapse-free survival | relapse or death, whichever is first | has the event |
# | Disease-specific survival | death from the cancer | is counted as censored |
#
# A patient whose clock is still running when we last see her is **censored** (strictly,
# right-censored: the unseen part lies to the right). Here are six invented patients, who will
# follow us through the primer. The last column, a tumour marker that is high (1) or low (0), is for
# later.

# %%
six = six_patients()

# %% tags=["hide-input"]
page.table("six-patients", six, caption="Six patients. Time is in years; event 1 is a relapse.")
page.figure(
    "follow-up",
    follow_up_plot(six, entry=[2013, 2012, 2014, 2012, 2012, 2011], closing=2018),
    caption="The same follow-up on two clocks. B moved abroad; E and F were well at the close.",
    alt="Six horizontal lines by calendar year, and again aligned at surgery. "
    "Three end in a relapse and three are censored.",
)

# %% [markdown]
# Each outcome is a *pair*: the time we watched, and whether the watching ended with the event. If
# $T$ is the time of the event and $C$ the time of censoring, we see $\min(T, C)$ and whether
# $T \le C$. A censored time is not missing. F tells us something valuable, that $T > 7$.
#
# Nearly every method in this book assumes **independent censoring**: patients censored at some time
# have the same outlook as similar patients who stay under observation. That is plausible for E and
# F, whom the calendar censored. It would be false if B had left because she felt ill.
#
# ## By hand: three averages
#
# How long does a patient stay free of relapse, on average?
#
# 1. *Average all six times:* $24/6 = 4$ years. This pretends that B, E and F relapsed on the day we
#    last saw them, so it is too short.
# 2. *Average the three relapses:* $9/3 = 3$ years. This discards the patients who did best, and is
#    shorter still.
# 3. *Count relapses per year of watching.* There were 3 in 24 patient-years, a rate of $0.125$ a
#    year. If that rate never changes, the mean wait is $1/0.125 = 8$ years.
#
# Only the third uses censored patients for what they are: time at risk without an event. It is what
# the [lifelines](https://doi.org/10.21105/joss.01317) library finds when it fits a constant rate,
# the *exponential* model. Here and throughout, `assert_allclose` stops the notebook if our
# arithmetic and the library disagree.

# %%
mean_wait = six.time.sum() / six.event.sum()
fitted = ExponentialFitter().fit(six.time, six.event)
np.testing.assert_allclose([mean_wait, fitted.lambda_], 8, rtol=1e-3)

# %% tags=["hide-input"]
page.say(f"By hand, {mean_wait:.1f} years; by lifelines, {fitted.lambda_:.1f}.")
page.record("six_mean_wait", mean_wait)

# %% [markdown]
# Notice that 8 years is longer than anyone was followed. The answer rests on an assumption about
# years that nobody saw. We need summaries that stay within the data.
#
# ## Survival and hazard
#
# The **survival function** is the chance of still being free of the event at time $t$, and one
# minus it is the **risk** by time $t$:
#
# $$
# S(t) = P(T > t).
# $$
#
# The **hazard** is the rate of events at time $t$ *among those still free of it*:
#
# $$
# h(t) = \lim_{\Delta \to 0} \frac{P(t \le T < t + \Delta \mid T \ge t)}{\Delta}.
# $$
#
# A hazard of 0.12 a year means that about 1% of those who are well today will have the event within
# a month. It is a rate, not a probability: it has a unit and can exceed 1. Independent censoring
# does it no harm, because it concerns only the patients whom we can still see. Its running total is
# the **cumulative hazard**, and that gives back the survival function:
#
# $$
# H(t) = \int_0^t h(u)\,du, \qquad S(t) = e^{-H(t)}.
# $$
#
# The *Weibull* model, $H(t) = (t/\lambda)^k$, shows the link. Its hazard falls if the shape $k$ is
# below 1, is constant at 1, and rises above 1.

# %%
years = np.linspace(0.05, 10, 200)
shapes = {"Falling (k = 0.6)": 0.6, "Constant (k = 1)": 1.0, "Rising (k = 2)": 2.0}
cumulative = pd.DataFrame({name: 0.5 * (years / 5) ** k for name, k in shapes.items()}, years)
hazard = (cumulative * pd.Series(shapes)).div(years, axis=0)  # the derivative of H
survival = np.exp(-cumulative)

# %% tags=["hide-input"]
page.figure(
    "hazard-and-survival",
    line_chart(
        {"Hazard": hazard, "Survival": survival},
        "Years since surgery",
        ["Events per patient-year", "Share free of the event"],
        ylim=(0, None),
    ),
    caption=f"Three diseases with the same five-year survival, {np.exp(-0.5):.0%}. A woman who "
    "is well at five years has passed the worst of one, and has the worst of another ahead.",
    alt="A falling, a constant and a rising hazard, and their survival curves, "
    "which cross at five years.",
)

# %% [markdown]
# ## Real patients

# %% tags=["hide-input"]
patients = page.open(cohort)
horizon = page.horizon(patients)
data = pd.DataFrame({"time": patients.time, "event": patients.event})

# %% [markdown]
# The folded code loads the cohort as `patients`, copies its outcomes into the table `data`, and
# sets a time of interest, `horizon`. What share of the patients have the event by then? They fall
# into three groups: those who had it, those known to be free of it, and those censored too early to
# tell. Each shortcut makes a guess about the third group. The Kaplan-Meier estimate, which
# [the next chapter](primer-kaplan-meier.ipynb) builds, assumes that they fare like the patients who
# were followed for longer.

# %%
had_event = (data.time <= horizon) & (data.event == 1)
unknown = (data.time < horizon) & (data.event == 0)
risk = {
    "Count the unknown as free of the event": had_event.mean(),
    "Kaplan-Meier": 1 - KaplanMeierFitter().fit(data.time, data.event).predict(horizon),
    "Leave the unknown out": had_event[~unknown].mean(),
    "Count the unknown as events": (had_event | unknown).mean(),
}

# %% tags=["hide-input"]
shown = pd.Series(risk, name="Risk (%)").rename_axis("Method")
page.table("risk", 100 * shown, caption=f"Risk of the event by {page.when(horizon)}.", digits=1)
page.say(
    f"By {page.when(horizon)}, {had_event.sum():,} patients had the event, "
    f"{(~had_event & ~unknown).sum():,} were free of it, and the state of {unknown.sum():,} is "
    + (
        "unknown. The first and last rows are the extremes that the data allow. Leaving the "
        "unknown out looks neutral and is not: of the patients due to leave the study early, it "
        "keeps those who had the event first and drops those who stayed well."
        if unknown.any()
        else "unknown, so the four methods agree. They part as soon as someone is censored earlier."
    )
)
page.record("risk_by_horizon", risk)

# %% [markdown]
# To see the hazard, cut the follow-up into periods and repeat the hand calculation in each: events
# over time at risk. Then ask lifelines for three models that each assume a shape.

# %%
last_event = data.time[data.event == 1].max()
edges = np.linspace(0, max(data.time.quantile(0.9), last_event / 2), 9)
exposure = np.diff([data.time.clip(upper=edge).sum() for edge in edges])
events = np.histogram(data.time[data.event == 1], edges)[0]
rate = events / exposure

# These models need times above zero.
positive = data.time.clip(lower=data.time[data.time > 0].min() / 2)
models = {
    "Exponential": ExponentialFitter().fit(positive, data.event),
    "Weibull": WeibullFitter().fit(positive, data.event),
    "Log-normal": LogNormalFitter().fit(positive, data.event),
}

# %% tags=["hide-input"]
grid = np.linspace(edges[1] / 8, edges[-1], 200)
observed = {
    "x": (edges[1:] + edges[:-1]) / 2,
    "y": rate,
    "low": np.nan_to_num(chi2.ppf(0.025, 2 * events)) / (2 * exposure),
    "high": chi2.ppf(0.975, 2 * events + 2) / (2 * exposure),
    "name": "Observed rate",
}
page.figure(
    "hazard",
    line_chart(
        pd.DataFrame({name: model.hazard_at_times(grid) for name, model in models.items()}),
        f"Time ({page.unit})",
        f"Events per patient per {page.unit.removesuffix('s')}",
        points=pd.DataFrame(observed),
        ylim=(0, None),
    ),
    caption="Event rates in eight periods, with 95% Poisson intervals, and three fitted hazards.",
)
fits = pd.DataFrame(
    {
        "AIC": {name: model.AIC_ for name, model in models.items()},
        f"Median ({page.unit})": {
            name: model.median_survival_time_ for name, model in models.items()
        },
        f"Mean ({page.unit})": {
            "Exponential": models["Exponential"].lambda_,
            "Weibull": models["Weibull"].lambda_ * gamma(1 + 1 / models["Weibull"].rho_),
            "Log-normal": np.exp(models["Log-normal"].mu_ + models["Log-normal"].sigma_ ** 2 / 2),
        },
    }
).rename_axis("Model")
page.table(
    "models",
    fits,
    caption="What each model implies. AIC (Akaike's information criterion) is its misfit plus "
    "a charge for each parameter. Lower is better, and differences under about 2 mean little.",
    digits=1,
)
means, peak = fits.iloc[:, 2], rate.argmax()
page.say(
    f"The observed rate is highest between {edges[peak]:,.1f} and {edges[peak + 1]:,.1f} "
    f"{text(page.unit)}. Of the three shapes, only the log-normal can rise and then fall. The "
    f"lowest AIC is in the row *{fits['AIC'].idxmin()}*. The models put the mean time to the "
    f"event anywhere from {means.min():.1f} to {means.max():.1f} {text(page.unit)}, "
    f"while the plain average of the recorded times is {data.time.mean():.1f}. A mean depends on "
    f"the whole curve, yet nobody was followed beyond {data.time.max():,.1f} {text(page.unit)}."
)
page.record("rates", rate.tolist())
page.record("best_shape", fits["AIC"].idxmin())

# %% [markdown]
# ## Where averaging goes wrong
#
# With real patients we cannot tell which answer is right. With simulated ones we can. Below, the
# true mean time to relapse is always 10 years, and only the study changes: it recruits 300 women at
# an even pace and closes after 2 to 80 years. Two helpers recur in every chapter: `generator` gives
# a repeatable stream of random numbers, and `run_tasks` is a loop that can use several cores.


# %%
def one_study(design, replicate):
    k, length = design
    rng = generator(seed, "averages", replicate)
    relapse = 10 / gamma(1 + 1 / k) * rng.weibull(k, 300)  # scaled to a mean of 10
    censoring = rng.uniform(0, length, 300)
    watched, seen = np.minimum(relapse, censoring), relapse <= censoring
    if not seen.any():
        return {}
    return {
        "Average of all times": watched.mean(),
        "Average of relapse times": watched[seen].mean(),
        "Time at risk per relapse": watched.sum() / seen.sum(),
    }


def typical_answers(k, lengths=(2, 5, 10, 20, 40, 80)):
    studies = [
        run_tasks(one_study, (k, length), range(replicates), n_jobs=n_jobs, label="Studies")
        for length in lengths
    ]
    return pd.DataFrame([pd.DataFrame(answers).median() for answers in studies], lengths)


constant, changing = typical_answers(1.0), typical_answers(shape)

# %% tags=["hide-input"]
page.figure(
    "averages",
    line_chart(
        {"Constant hazard": constant, f"Weibull hazard, shape {shape:g}": changing},
        "Length of the study (years)",
        "Estimated mean (years, log scale)",
        reference=("True mean", 10),
        style={"marker": "o"},
        xscale="log",
        yscale="log",
        xticks=constant.index,
        yticks=[1, 3, 10, 30],
    ),
    caption=f"Three estimates of one mean: the median answer of {replicates:,} simulated studies "
    "of each length.",
    alt="Both averages lie below the true mean and climb as the study lengthens. Time at risk "
    "per relapse is right at every length when the hazard is constant.",
)
page.say(
    f"With a constant hazard, a five-year study reports an average time of "
    f"{constant.iloc[1, 0]:.1f} years and a twenty-year study {constant.iloc[3, 0]:.1f}, for the "
    "same disease. More patients would not help: this is bias, not noise. Time at risk per "
    f"relapse gives {constant.iloc[1, 2]:.1f} from the five-year study when its assumption holds, "
    f"and {changing.iloc[1, 2]:.1f} when the hazard has shape {shape:g}."
)
page.record("five_year_study_constant", constant.loc[5])
page.record("five_year_study_changing", changing.loc[5])

# %% [markdown]
# So report what the follow-up supports: the risk by a stated time, or the median if the curve
# reaches it. The next two chapters estimate those without assuming any shape for the hazard.
#
# ## In the three studies
#
# After the primer, this book works through three published studies of breast-cancer markers. Each
# lesson ends by pointing to where it matters in them.
#
# - [Parisi and colleagues](nested-cv.ipynb) predict death from breast cancer within 15 years;
#   [Chacolla](gene-signature.ipynb) predicts recurrence. A marker of one need not be a marker of
#   the other.
# - [Merging public series](microarray.ipynb) means merging clocks, events and lengths of follow-up.
#   Before you compare two cohorts, ask of each: *when does the clock start, what stops it, and why
#   were patients censored?*
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** Suppose that the six patients' hazard really is constant. What are the risk of
# relapse by four years and the median time to relapse? Why is the risk less than four times the
# yearly rate?

# %% [markdown] tags=["solution"]
# $H(4) = 4 \times 0.125 = 0.5$, so the risk is $1 - e^{-0.5} = 39\%$. The median solves
# $H(t) = \log 2$, so it is $8 \log 2 = 5.5$ years. The risk falls short of 50% because the rate
# applies only to those still at risk, and they become fewer.

# %% tags=["solution"]
print(f"risk {1 - fitted.predict(4):.0%}, median {fitted.median_survival_time_:.1f} years")
np.testing.assert_allclose(
    [fitted.predict(4), fitted.median_survival_time_], [0.61, 5.5], rtol=0.01
)

# %% [markdown] tags=["exercise"]
# **Close the study early.** Predict what halving the longest follow-up will do to the average
# time, and to the Kaplan-Meier risk at a time before the new end. Then try it, with
# `patients.censor` or the parameter `censor_at`.

# %% tags=["solution"]
end = data.time.max()
for study in (patients, patients.censor(end / 2)):
    early_risk = 1 - KaplanMeierFitter().fit(study.time, study.event).predict(end / 4)
    print(f"average time {study.time.mean():.2f}, risk by {end / 4:,.1f}: {early_risk:.1%}")

# %% [markdown] tags=["solution"]
# The average shrinks, though no patient fared worse. The early risk does not move, because it never
# used the later follow-up.

# %% [markdown] tags=["exercise"]
# **Rerun with `shape = 0.7`.** Does time at risk per relapse now overstate or understate the
# mean? Explain it from the hazard.

# %% tags=["solution"]
answers = typical_answers(0.7, lengths=(2, 10, 80))
for length, mean in answers["Time at risk per relapse"].items():
    print(f"{length}-year study: {mean:.1f} years")
assert answers.loc[2, "Time at risk per relapse"] < 10

# %% [markdown] tags=["solution"]
# It understates it. A short study sees only the early years, when a falling hazard is at its
# highest, and the exponential model carries that rate forward for ever. A rising hazard gives the
# opposite error.

# %% [markdown] tags=["exercise"]
# **Immortal time.** Women who are still well two years after surgery are offered a scan, and
# half accept. The scan does nothing. Simulate this with a constant hazard of 0.1, and compare the
# relapse rates of scanned and unscanned women, counted from surgery. What has gone wrong, and how
# do you mend it?

# %% tags=["solution"]
rng = generator(seed, "immortal time")
relapse = rng.exponential(10, 100_000)
scanned = (relapse > 2) & (rng.random(len(relapse)) < 0.5)
for origin in (0, 2):
    well = relapse > origin
    yes, no = (1 / (relapse[well & group] - origin).mean() for group in (scanned, ~scanned))
    print(f"clock starts in year {origin}: scanned {yes:.3f}, unscanned {no:.3f} a year")
    assert (yes / no < 0.9) == (origin == 0)

# %% [markdown] tags=["solution"]
# The scan seems protective because a woman had to stay well for two years to have it. Those years
# are credited to the scanned group, and every early relapse to the other. Groups must be defined by
# what is known when the clock starts. Starting it at two years for all who are then well, a
# *landmark analysis*, removes the difference.
