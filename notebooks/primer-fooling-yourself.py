# %% [markdown]
# # Fooling yourself
#
# A laboratory measures thousands of genes in two hundred tumours, and finds ten that together
# predict relapse with a tiny p value. *Will the signature work in the next hospital?* Often it does
# not, and nobody cheated. Whenever the outcomes help to make a choice, the same outcomes can no
# longer judge it.
#
# After this chapter you will be able to
#
# - make a convincing signature out of noise, and so recognise one;
# - cross-validate a whole procedure, and test it on shuffled outcomes;
# - say what is wrong with an "optimal" cut-point;
# - judge whether a study has enough events for its variables.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field

# A bundled cohort's name, or the path of your own table.
cohort: str = "gse7390"
from survmark.publish.shared import *

# Columns of random numbers to add to the markers, standing in for irrelevant genes.
noise_markers: Annotated[int, Field(ge=20, le=50000)] = 1000
# How many markers a signature takes.
panel_size: Annotated[int, Field(ge=1, le=20)] = 10
# Repeats of each cross-validation.
repeats: Annotated[int, Field(ge=2)] = 20
# Shuffles of the outcome for the cut-point test.
permutations: Annotated[int, Field(ge=20)] = 500
# Simulated studies for each number of events.
replicates: Annotated[int, Field(ge=2)] = 60

# %% tags=["hide-input"]
from itertools import permutations as orderings

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test

from survmark import concordance, fit_cox, screen
from survmark.cohort import Spec
from survmark.cohort.simulate import simulate
from survmark.metrics import calibration_slope
from survmark.plots import kaplan_meier, line_chart, spread_chart
from survmark.publish import Lesson, is_continuous, rescaled, six_patients, text, train_and_test
from survmark.resampling import balanced_folds, derive, generator, run_tasks
from survmark.validation import written_p

page = Lesson(globals())

# %% [markdown]
# ## By hand: a perfect marker by luck
#
# Give our [six patients](primer-time-to-event.ipynb) a marker of random numbers. It has a
# concordance of 1 if A has the highest value of all six, C the highest of the last four, and D the
# highest of the last three. The chance of that is $1/6 \times 1/4 \times 1/3 = 1/72$. Try 100 such
# markers, and the chance that at least one is perfect is $1 - (71/72)^{100} = 75\%$.
#
# Each marker's score is honest: over all orderings it averages 0.5. The *best* score is not.

# %%
six = six_patients()
every_score = np.array([concordance(six.time, six.event, order) for order in orderings(range(6))])
np.testing.assert_allclose([every_score.mean(), np.mean(every_score == 1)], [0.5, 1 / 72])

# %% [markdown]
# ## A discovery

# %% tags=["hide-input"]
patients = page.without_gaps(page.open(cohort).select(clinical=[]), events=20)
horizon = page.horizon(patients)

# %% [markdown]
# To the real markers we add columns of random numbers, as a whole array would add irrelevant genes.
# Then we shuffle the outcomes among the patients, so that *nothing* can predict them, and follow a
# common recipe. Test each marker alone, keep the best few, fit a Cox model, and split its score at
# the median.


# %%
def best_markers(study, size=panel_size):
    return list(screen(study).p.nsmallest(size).index)


def risk_score(train, test, panel):
    model = fit_cox(train.select(panel), strict=False)
    return model.coef.to_numpy() @ test.select(panel).design().x


noise = generator(seed, "noise").standard_normal((noise_markers, len(patients)))
wide = patients.with_markers([f"random number {k}" for k in range(noise_markers)], noise)
shuffled = rescaled(wide).permuted(generator(seed, "discovery"))

signature = risk_score(shuffled, shuffled, best_markers(shuffled))
group = np.where(signature > np.median(signature), "High risk", "Low risk")
discovery = multivariate_logrank_test(shuffled.time, group, shuffled.event)

# %% tags=["hide-input"]
page.figure(
    "discovery",
    kaplan_meier(shuffled.outcome, group, note=f"Log-rank p = {discovery.p_value:.1g}"),
    caption=f"A {panel_size}-marker signature for **shuffled outcomes**. It predicts nothing.",
)
tests = screen(shuffled)
high, low = (
    1 - KaplanMeierFitter().fit(shuffled.time[rows], shuffled.event[rows]).predict(horizon)
    for rows in (group == "High risk", group == "Low risk")
)
page.say(
    f"By {page.when(horizon)}, the two groups' risks are {high:.0%} "
    f"and {low:.0%}. "
    f"Of {len(tests):,} markers, {(tests.p < 0.05).sum():,} have p < 0.05, where chance predicts "
    f"about {0.05 * len(tests):,.0f}. The model adds up the luckiest. A correction for multiple "
    f"testing guards against this: {(tests.q < 0.05).sum() or 'none'} pass at a *false discovery "
    "rate* of 5% (the column `q` of `screen`), which limits the expected share of false leads "
    "among the markers declared."
)
page.record("discovery_log_rank", discovery.test_statistic)

# %% [markdown]
# ## Overfitting
#
# Back to the true outcomes. A fitted model follows both the signal in its patients and their luck,
# and only the signal recurs. **Cross-validation** separates the two: deal the patients into five
# *folds*, and let each in turn test a model built on the other four. We do that for ever larger
# signatures.


# %%
def c_index(train, test, panel):
    return concordance(test.time, test.event, risk_score(train, test, panel), strata=test.stratum)


def five_folds(study, rng):
    fold = balanced_folds(study.event, study.stratum, 5, rng)
    return [train_and_test(study, fold == k) for k in range(5)]


def by_size(study, repeat):
    rows = []
    for train, test in five_folds(study, generator(seed, "sizes", repeat)):
        ranked = best_markers(train, max(sizes))
        for size in sizes:
            rows.append([size, *(c_index(train, part, ranked[:size]) for part in (train, test))])
    return pd.DataFrame(rows, columns=["size", "Training patients", "Held-out patients"])


candidates = patients if len(patients.markers) >= 20 else wide
sizes = [size for size in (1, 2, 5, 10, 20, 40) if size <= len(candidates.markers)]
rounds = run_tasks(by_size, candidates, range(repeats // 2), n_jobs=n_jobs, label="Sizes")
learning = pd.concat(rounds).groupby("size").mean()

# %% tags=["hide-input"]
page.figure(
    "overfitting",
    line_chart(
        learning,
        "Markers in the signature",
        "Harrell's C",
        reference=("Chance", 0.5),
        style={"marker": "o"},
        xscale="log",
        xticks=sizes,
    ),
    caption=f"Mean concordance over {5 * (repeats // 2)} folds, choosing among "
    f"{len(candidates.markers):,} markers{' (most of them noise)' * (candidates is wide)}.",
)
(first, first_held), (last, last_held) = learning.iloc[0], learning.iloc[-1]
page.say(
    f"From 1 marker to {sizes[-1]}, the *apparent* concordance, in the training patients, goes "
    f"from {first:.2f} to {last:.2f}. In held-out patients it goes from {first_held:.2f} to "
    f"{last_held:.2f}. The gap between the lines is the **optimism**."
)
held_out = pd.concat(rounds).groupby("size")["Held-out patients"]
page.record("held_out_by_size", held_out.mean().rename(str), error=held_out.sem().rename(str))

# %% [markdown]
# If you now pick the size with the best held-out score, that score is itself the winner of a
# search, and a little optimistic. To judge it you need a second cross-validation around the first.
# That is **nested cross-validation**.
#
# ## Selecting before splitting
#
# Here is the commonest slip
# ([Ambroise and McLachlan 2002](https://doi.org/10.1073/pnas.102102699)). Choose the markers once,
# from all the patients, and *then* cross-validate the model. It looks careful, but the test
# patients have already voted for the markers. In the code, the wrong way and the right way differ
# only in which patients `best_markers` sees.


# %%
def three_ways(design, repeat):
    study, size, shuffle = design
    rng = generator(seed, "leak", repeat)
    study = study.permuted(rng) if shuffle else study
    folds, everyone = five_folds(study, rng), rescaled(study)
    panel = best_markers(everyone, size)
    wrong = [c_index(train, test, panel) for train, test in folds]
    right = [c_index(train, test, best_markers(train, size)) for train, test in folds]
    return {
        "No test patients": c_index(everyone, everyone, panel),
        "Select, then split": np.mean(wrong),
        "Split, then select": np.mean(right),
    }


def leak(study, shuffle, count=repeats):
    design = study, panel_size, shuffle
    return pd.DataFrame(run_tasks(three_ways, design, range(count), n_jobs=n_jobs, label="Folds"))


real, null = leak(wide, shuffle=False), leak(wide, shuffle=True)

# %% tags=["hide-input"]
page.figure(
    "leak",
    spread_chart(
        {"True outcomes": real, "Shuffled outcomes": null}, "Harrell's C", ("Chance", 0.5)
    ),
    caption=f"Signatures of {panel_size} from {len(wide.markers):,} markers. Each dot is one of "
    f"{repeats} cross-validations; on the right, each has its own shuffle.",
    alt="Concordance by three methods. With shuffled outcomes, only selection inside the split "
    "stays at one half.",
)
_, wrong, right = null.mean()
page.say(
    f"With shuffled outcomes the right answer is 0.5. Selecting first reports {wrong:.2f}. "
    f"Selecting inside each fold reports {right:.3f} (standard error {null.sem().iloc[2]:.3f}). "
    f"With the true outcomes, the two give {real.mean().iloc[1]:.2f} and "
    f"{real.mean().iloc[2]:.2f}; only the second estimates how such a signature, chosen from real "
    "markers and noise together, would fare in new patients."
)
page.record("shuffled_outcomes", null.mean(), error=null.sem())
page.record("true_outcomes", real.mean().iloc[1:], error=real.sem().iloc[1:])

# %% [markdown]
# Any route from the test patients into the model is called *leakage*. The rule is that **every step
# that learns from data goes inside the split**: screening, scaling, filling gaps, tuning and
# choosing cut-points. Rows from one patient stay on one side. And you can test any pipeline as we
# just did: shuffle the outcomes, run all of it, and check that it averages 0.5 over many shuffles.
#
# ## The optimal cut-point
#
# Clinicians like a marker to be "high" or "low", and it is tempting to try every cut and keep the
# smallest p value ([Altman and colleagues 1994](https://doi.org/10.1093/jnci/86.11.829)). We do so
# for the cohort's first measured marker, over the middle 80% of its values. To learn what such a
# search finds by luck, we repeat *the whole search* on shuffled outcomes.

# %%
name = next(name for name in wide.markers if is_continuous(wide.column(name)))
values = rescaled(wide.select([name])).values[0]
cuts = np.unique(np.quantile(values, np.linspace(0.1, 0.9, 81), method="lower"))
splits = patients.select([]).with_markers(
    [f"above cut {k}" for k in range(len(cuts))], values > cuts[:, None]
)
middle = np.abs(cuts - np.median(values)).argmin()


def by_luck(study, shuffle):
    p = screen(study.permuted(generator(seed, "cuts", shuffle))).p
    return {"median": p.iloc[middle], "best": p.min()}


profile = screen(splits).p.set_axis(cuts)
luck = pd.DataFrame(run_tasks(by_luck, splits, range(permutations), n_jobs=n_jobs, label="Cuts"))
corrected = (1 + (luck.best <= profile.min()).sum()) / (1 + permutations)

# %% tags=["hide-input"]
needed = luck.best.quantile(0.05)
page.figure(
    "cut-points",
    line_chart(
        pd.DataFrame({"p at each cut": profile, "What the best cut must beat": needed}),
        f"Cut-point for {name}",
        "p value (log scale)",
        reference=("p = 0.05", 0.05),
        yscale="log",
    ),
    caption=f"Cox p values for {len(cuts)} ways to split one marker. By luck alone, the best "
    "of them falls below the dashed line one time in twenty.",
)
alarms = (luck < 0.05).mean()
page.say(
    f"With shuffled outcomes, a split at the median was significant in {alarms['median']:.0%} of "
    f"{permutations:,} tries, and the best split in **{alarms['best']:.0%}**. With the true "
    f"outcomes, the best cut of {text(name)} is at {profile.idxmin():.3g}, with "
    f"{written_p(profile.min())}. The share of shuffled searches that do as well is an honest p "
    f"value for it: {written_p(corrected)}"
    + (", the least that this many shuffles can give." if luck.best.min() > profile.min() else ".")
)
page.record("false_alarms", alarms)
page.record("corrected_p", corrected)

# %% [markdown]
# Correcting the p value does not correct the hazard ratio, which was also picked for being large.
# Risk seldom jumps at a threshold anyway. Keep a marker continuous, with a
# [spline](primer-checking.ipynb) if it bends, and apply any cut to the predicted *risk*, where it
# reflects a decision.
#
# ## Events per variable
#
# Even with no selection, a model with too many coefficients overfits. A rule of thumb asks for ten
# events for each. We test it on models of ten markers, using the
# [calibration slope](primer-judging.ipynb) in 1,000 new patients. It should be 1, and 0.9 is often
# taken as good enough.


# %%
def slope_in_new_patients(design, replicate):
    events_per_variable, effect, ridge = design
    size = 2 * 10 * events_per_variable  # half of the patients have an event
    effects = dict.fromkeys(["M1", "M2", "M3", "M4"], effect)
    spec = Spec(patients=size + 1000, markers=10, effects=effects, correlation=0.0)
    study = simulate(spec, seed=derive(seed, "events", size, replicate))
    train, test = study.take(np.arange(size)), study.take(np.arange(size, len(study)))
    score = fit_cox(train, ridge=ridge, strict=False).coef.to_numpy() @ test.values
    return calibration_slope(test.outcome, score).value


def typical_slope(*design):
    tasks = range(replicates)
    return np.median(run_tasks(slope_in_new_patients, design, tasks, n_jobs=n_jobs, label="Fits"))


slopes = pd.DataFrame(
    {
        name: {events: typical_slope(events, effect, 0) for events in (2, 5, 10, 20, 40)}
        for name, effect in (("Strong markers", 0.6), ("Weak markers", 0.15))
    }
)

# %% tags=["hide-input"]
page.figure(
    "events-per-variable",
    line_chart(
        slopes,
        "Events per variable",
        "Calibration slope",
        reference=("Ideal", 1),
        style={"marker": "o"},
        xscale="log",
        xticks=slopes.index,
        ylim=(0, 1.1),
    ),
    caption=f"Median slope in {replicates:,} simulated studies. Four of the ten markers have a "
    f"hazard ratio of {np.exp(0.6):.2f} (strong) or {np.exp(0.15):.2f} (weak) per SD.",
    alt="The calibration slope rises towards 1 with more events, and sooner for strong markers.",
)
page.say(
    f"At ten events per variable, the slope is {slopes.loc[10].iloc[0]:.2f} with strong markers "
    f"and {slopes.loc[10].iloc[1]:.2f} with weak ones. Count every *candidate*, and not only those "
    f"that reach the final model: this cohort has {patients.event.sum():,} events for "
    f"{len(patients.markers):,} marker{'s' * (len(patients.markers) > 1)}."
)
page.record("slope_at_ten_events", slopes.loc[10])

# %% [markdown]
# No single number of events is enough: it depends on how much signal there is, and
# [Riley and colleagues (2019)](https://doi.org/10.1002/sim.7992) calculate a sample size from that.
# When events are scarce, **shrink** the coefficients towards zero. *Ridge* regression does so by a
# penalty on their squares, and the *lasso* by one on their sizes, which sets some to zero.
#
# ## In the three studies
#
# - [Parisi and colleagues](nested-cv.ipynb) use nested cross-validation for just this reason. But
#   their 1,000 test folds reuse the same patients, so a test that treats the folds as independent
#   is far too sure of itself.
# - [Emerson and colleagues](imputation.ipynb) choose 4 of 42 markers with 110 events, and keep a
#   second cohort for validation. Ask whether another sample would give the same four.
# - [Chacolla](gene-signature.ipynb) searches among some 22,000 probe sets, far more widely than we
#   did, in series that [share patients](microarray.ipynb).
# - [Comparing strategies](compare.ipynb) puts each way of choosing markers inside the same splits.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** A paper tests 42 useless, independent markers at the 5% level. How many do you
# expect to be significant, and what is the chance of at least one? What is that chance if each must
# pass $0.05/42$, the Bonferroni correction?

# %% [markdown] tags=["solution"]
# $42 \times 0.05 = 2.1$, and $1 - 0.95^{42} = 88\%$. The correction brings it to just under 5%.

# %% tags=["solution"]
for level in (0.05, 0.05 / 42):
    print(f"level {level:.4f}: {1 - (1 - level) ** 42:.1%}")

# %% [markdown] tags=["exercise"]
# **Rerun with `noise_markers = 20`.** Is selecting before splitting harmless with a short list
# of candidates? To see the effect alone, use just those 20 columns.

# %% tags=["solution"]
few = wide.select(wide.markers[-20:])
print(leak(few, shuffle=True, count=10).mean().round(2).to_string())

# %% [markdown] tags=["solution"]
# The bias is smaller, because the best of 20 is less lucky than the best of many. It can still
# exceed the few hundredths that a real new marker adds to C.

# %% [markdown] tags=["exercise"]
# **How stable is the signature?** Draw 20 bootstrap samples (patients drawn with replacement),
# choose the best markers in each, and count how many of the original panel recur.

# %% tags=["solution"]
original, rng = set(best_markers(rescaled(candidates))), generator(seed, "bootstrap")
samples = (candidates.take(rng.integers(len(candidates), size=len(candidates))) for _ in range(20))
recur = [len(original.intersection(best_markers(rescaled(sample)))) for sample in samples]
print(f"on average {np.mean(recur):.1f} of {len(original)}")

# %% [markdown] tags=["solution"]
# Whatever the count, it flatters the panel: each sample shares about two-thirds of the original
# patients, and a new cohort would agree less.
# Many panels predict about equally well, so being on the list is weak
# evidence that a gene matters.

# %% [markdown] tags=["exercise"]
# **Shrink.** With weak markers and five events per variable, try ridge penalties of 0, 30, 100
# and 300. Can you shrink too far? How should the penalty be chosen in a real study?

# %% tags=["solution"]
shrunk = {penalty: typical_slope(5, 0.15, penalty) for penalty in (0, 30, 100, 300)}
for penalty, slope in shrunk.items():
    print(f"ridge {penalty}: slope {slope:.2f}")
assert replicates < 20 or shrunk[0] < 1 < shrunk[300]

# %% [markdown] tags=["solution"]
# The slope rises to 1 and then passes it: the predictions become too timid. A real study has no
# 1,000 spare patients, so it chooses the penalty by cross-validation *within the training data*.
# Shrinkage mends the spread of the predictions; it cannot supply information that the events do not
# hold.
