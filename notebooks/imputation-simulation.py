# %% [markdown]
# # Which selection rule finds the true markers?
#
# A laboratory can afford to follow up a handful of markers. Each false one wastes tissue, and each
# true one missed is lost. On real patients nobody knows which is which, so
# [Emerson et al. (2009)](https://doi.org/10.4137/cin.s911) tested the method of the
# [previous chapter](imputation.ipynb) on simulated ones. They reported that multiple imputation
# found nearly as many true markers as simpler ways of filling gaps, with far fewer false ones.
#
# This chapter repeats that experiment and adds the controls that it lacked: data with no gaps,
# effects of a realistic size, and no effects at all. By its end you will be able to design a
# simulation that can tell a better method from a more timid one. **Every patient here is
# simulated.**

# %%
from functools import partial

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from survmark.imputation import FORMS
from survmark.metrics import Estimate
from survmark.publish import Page
from survmark.studies import emerson

# %% tags=["parameters"]
# Simulated cohorts in each scenario.
datasets: PositiveInt = 50
# Patients in each cohort.
patients: PositiveInt = 236
# The share of marker values that are missing.
missing: float = 0.2
# The true markers' log hazard ratios per standard deviation, in the strong scenario.
effects: list[float] = [4, 2, 1, 0.5]
# The same in the realistic scenario.
realistic_effects: list[float] = [0.5, 0.35, 0.25, 0.15]
# Random allocations of the markers to blocks; the study's own analysis had 1,000.
allocations: PositiveInt = 20
# Sweeps kept from each of the Bayesian rule's two chains.
sweeps: PositiveInt = 200
# The log hazard ratios at which bias and coverage are measured.
coverage_effects: list[float] = [0.5, 2]
# Simulated cohorts for bias and coverage, at each effect.
replicates: PositiveInt = 100
# Fixes every random draw.
seed: NonNegativeInt = 0
# Cores to use; -1 means all.
n_jobs: int = 1
# Address of a Dask scheduler on which to run the long loops.
scheduler: str | None = None

# %% [markdown]
# ## The experiment
#
# Each cohort has 42 normal markers, a few of which raise the hazard. Survival times are Weibull,
# about half are censored, and marker values go missing completely at random. The paper took the
# markers' correlations from its own data and does not say which markers it made true. Here the
# correlations are those of the same genes in the public series GSE1992, and each cohort has its own
# random choice of true markers.
#
# Five rules run the same search in random blocks and pick the markers whose mean $t$ is beyond
# $\pm 2$. They differ only in what they do about the gaps. The sixth is the Bayesian rule.
#
# | Rule | Gaps |
# |---|---|
# | stepMI | Ten imputations of each block, without the outcome: the paper's method |
# | Drop | Each block keeps only its complete patients |
# | Median | Filled once, with each marker's median |
# | KNN | Filled once, with the mean of the ten most similar patients |
# | Complete data | None: the values before any were hidden |
# | Bayesian | Redrawn to suit the current model; picks markers with inclusion above one half |

# %%
page = Page(scheduler=scheduler)
rules = emerson.published_rules(allocations)
rules["Bayesian"] = partial(emerson.bayesian_panel, chains=2, sweeps=sweeps)
design = dict(datasets=datasets, patients=patients, missing=missing, seed=seed, n_jobs=n_jobs)
example = emerson.simulated_cohort(effects, patients=patients, seed=seed)

# %% tags=["hide-input"]
correlation = np.abs(np.corrcoef(example.values) - np.eye(len(example.markers)))
page.say(
    f"Each scenario has {datasets} cohorts of {patients:,} patients with {missing:.0%} of values "
    f"missing. To save time the search uses {allocations} allocations, and the Bayesian rule two "
    f"chains of {sweeps} sweeps. In one such cohort, a typical marker correlates at "
    f"{np.median(correlation.max(axis=1)):.2f} (in size) with its closest neighbour."
)

# %% [markdown]
# ## Strong effects
#
# This is the design of the paper's Table 4. One more row follows its text to the letter, averaging
# $t$ only over the fits that retained the marker; the others count a dropped marker as zero. The
# next section's two scenarios have the same markers and gaps, so they run here too.

# %%
literal = "stepMI, t when retained"
rules[literal] = emerson.Blocks("multiple", allocations, by="mean_t_retained")
strong, *later = emerson.marker_recovery(rules, effects, realistic_effects, [], **design)

# %% tags=["hide-input"]
printed = pd.DataFrame(
    [[50, 50, 50, 6, 159], [9, 4, 2, 0, 35], [50, 50, 50, 43, 572], [50, 50, 50, 37, 512]],
    ["stepMI", "Drop", "Median", "KNN"],
    ["β = 4", "β = 2", "β = 1", "β = 0.5", "false picks"],
)


def counts(recovery):
    table = recovery.table.drop(columns=["true picks", "data sets with a pick"])
    return table.rename(columns={"false picks": "False picks"}).rename_axis("Rule")


def total(recovery, rule, column):
    return int(recovery.table.loc[rule, column])


def record(name, recovery):
    for column in ("true picks", "false picks"):
        page.record(f"{name}, {column}", recovery.table[column], recovery.errors[column].fillna(0))


as_printed = list(effects) == [4, 2, 1, 0.5] and (patients, missing) == (236, 0.2)
shown = counts(strong)
if as_printed and datasets == 50:
    in_paper = printed.set_axis(shown.columns, axis=1).map(" ({})".format)
    shown = shown.astype(str) + in_paper.reindex(shown.index).fillna("")
    key = " The paper's counts are in brackets."
else:
    key = " These settings differ from the paper's, so its counts are not shown."
page.table(
    "table 4",
    shown,
    caption=f"How many of the {datasets} cohorts had each true marker picked, and the false picks "
    f"in all of them together.{key}",
)
record("strong", strong)
false = strong.table["false picks"] / datasets
page.say(
    f"In an average cohort stepMI makes {false['stepMI']:.1f} false picks and Median "
    f"{false['Median']:.1f}"
    + ", where the paper's table has 3.2 and 11.4"
    * as_printed
    + ". With no gaps at all the "
    f"search makes {false['Complete data']:.1f}. That is the control: the paper blames false picks "
    "on single imputation, but those that remain with complete data belong to the search. The "
    f"Bayesian rule makes {false['Bayesian']:.1f}, and finds "
    f"{total(strong, 'Bayesian', 'true picks')} true markers to stepMI's "
    f"{total(strong, 'stepMI', 'true picks')}. Averaging $t$ as the paper's text says gives "
    f"{false[literal]:.1f}."
)

# %% [markdown]
# Why would a search on perfect data pick false markers? Two given markers share a block less than
# one time in five. For the rest of the time a look-alike has no true marker beside it to take the
# credit, and its $t$ is large for a sound reason: it does predict survival. Averaging over blocks
# makes that mistake more precise, not smaller.
#
# Imputing without the outcome shrinks every $t$, true or false. So it can trim false picks just as
# a higher threshold would, and lose true ones with them.
#
# The paper also disagrees with itself. Its text gives five or six false picks a run for Median and
# KNN, and its table ten or eleven.
#
# ## Realistic effects, and none
#
# The paper's largest log hazard ratio, 4, multiplies the hazard by 55 for each standard deviation.
# A useful tissue marker multiplies it by something nearer 1.5. And a rule should also be tried
# where there is nothing to find, since some studies are like that.

# %%
realistic, null = (emerson.Recovery(own.picks.drop(literal, level="rule")) for own in later)

# %% tags=["hide-input"]
page.figure(
    "picks",
    emerson.picks_by_rule(
        {"Strong effects": strong, "Realistic effects": realistic, "No effects": null}
    ),
    caption="True and false picks in an average cohort, with 95% Monte Carlo intervals. The panels "
    "have different scales. A good rule has a long first bar and a short second one.",
)
page.table(
    "realistic and null",
    counts(realistic).assign(
        **{"Null cohorts with a pick": null.table["data sets with a pick"]},
    ),
    caption=f"Counts over {datasets} cohorts at realistic effects, and how many of {datasets} "
    "cohorts with no effects led to any pick.",
)
alarms = null.table["data sets with a pick"] / datasets
page.say(
    f"At realistic effects stepMI finds {total(realistic, 'stepMI', 'true picks')} of the "
    f"{datasets * len(realistic_effects)} true markers with "
    f"{total(realistic, 'stepMI', 'false picks')} false ones, and the Bayesian rule "
    f"{total(realistic, 'Bayesian', 'true picks')} with "
    f"{total(realistic, 'Bayesian', 'false picks')}. With nothing to find, stepMI picks something "
    f"in {alarms['stepMI']:.0%} of cohorts and the Bayesian rule in {alarms['Bayesian']:.0%}. "
    "The right balance depends on what comes next: a shortlist for a cheap second assay can carry "
    "false picks, and a published panel cannot."
)
record("realistic", realistic)
record("null", null)

# %% [markdown]
# ## Bias and coverage
#
# Choosing markers is one task, and estimating their effects another. Here the model is fixed: five
# correlated markers, all with gaps, of which one has an effect. A good method is right on average,
# and its 95% interval holds the true value in 95% of cohorts.
#
# The three forms of multiple imputation share one normal model
# ([Schafer 1997](https://doi.org/10.1201/9781439821862)). The first ignores the outcome, as the
# study did. The second adds the event and the cumulative hazard as predictors
# ([White and Royston 2009](https://doi.org/10.1002/sim.3618)), which approximates the Cox model
# while effects are small. The third weights each draw by the Cox likelihood itself
# ([Bartlett et al. 2015](https://doi.org/10.1177/0962280214521348)), and is survmark's default.

# %%
study = emerson.coverage_study(
    coverage_effects,
    replicates=replicates,
    patients=patients,
    missing=missing,
    seed=seed,
    n_jobs=n_jobs,
)

# %% tags=["hide-input"]
page.figure(
    "bias and coverage",
    emerson.bias_and_coverage(study),
    caption=f"Bias and coverage over {replicates:,} cohorts, with 95% Monte Carlo intervals. The "
    "dashed lines are the ideal. Negative bias means that effects look smaller than they are.",
)
shown = pd.DataFrame(
    {
        "Bias, %": 100 * study["bias"],
        "Coverage, %": 100 * study["coverage"],
        "Interval width, % of complete data's": 100
        * study["width"].div(study["width"].xs("Complete data", level="method"), level="effect"),
    }
)
page.table(
    "bias and coverage",
    shown.rename(index="{:g}".format, level="effect").rename_axis(["Log hazard ratio", "Method"]),
    caption="The same in figures, with the intervals' width. Complete cases are a random sample "
    "here, so their main cost is precision.",
    digits=0,
)
effect = max(coverage_effects, key=abs)
largest = study.loc[effect]
without, compatible = largest.loc[FORMS["no-outcome"]], largest.loc[FORMS["cox"]]
page.say(
    f"At a log hazard ratio of {effect:g}, imputing without the outcome has "
    f"a bias of {without['bias']:+.0%} and covers the truth in {without['coverage']:.0%} of "
    f"cohorts. Cox-compatible imputation has {compatible['bias']:+.0%} and "
    f"{compatible['coverage']:.0%}. [The benchmarks](../reference/benchmarks.md) measure this more "
    "precisely."
)
for measure in ("bias", "coverage"):
    page.record(measure, largest[measure], error=largest[f"{measure}_se"])

# %% [markdown]
# ## Published against found
#
# The paper's correlations and its choice of true markers are unknown, and the counts depend on
# both, so a claim that fails here may have been true of that one arrangement.


# %% tags=["hide-input"]
def saving(column, rule, other):
    """How many fewer picks `rule` makes than `other`, as a share of the latter's."""
    ratio = strong.ratio(column, rule, other)
    return 1 - ratio.value, 1 - ratio.high, 1 - ratio.low


if as_printed:
    page.claim(
        "fewer false picks",
        claim="stepMI makes far fewer false picks than median imputation",
        published="72% fewer (159 against 572)",
        found=saving("false picks", "stepMI", "Median"),
        gain=1 - 159 / 572,
        spec=".0%",
    )
    page.claim(
        "single imputation to blame",
        claim="Single imputation causes most false picks, so complete data would remove them",
        published="Argued, and not tried",
        found=saving("false picks", "Complete data", "Median"),
        at_least=0.5,
        measure="Removed:",
        spec=".0%",
    )
    page.claim(
        "nearly as many true",
        claim="stepMI finds nearly as many true markers as median imputation",
        published="81% as many (156 against 193)",
        found=strong.ratio("true picks", "stepMI", "Median"),
        at_least=0.75,
        spec=".0%",
    )
    top_three = strong.picks.xs("stepMI", level="rule")[printed.columns[:3]].mean(axis=1)
    page.claim(
        "strong markers found",
        claim="stepMI all but always finds the three strongest markers",
        published="100% (150 of 150)",
        found=Estimate.normal(top_three.mean(), top_three.sem(), (0, 1)),
        at_least=0.95,
        spec=".0%",
    )
    page.claim(
        "deletion is worst",
        claim="Casewise deletion finds far fewer true markers than stepMI",
        published="90% fewer (15 against 156)",
        found=saving("true picks", "Drop", "stepMI"),
        gain=1 - 15 / 156,
        spec=".0%",
    )
    page.claims()
else:
    page.warn("The paper's claims are judged only at its own effects, size and share of gaps.")

# %% [markdown]
# ## What to do differently today
#
# - **Include complete data as a control.** It separates what the gaps do from what the search does.
# - **Read true and false picks together.** Any rule makes fewer false picks if it picks less.
# - **Simulate effects that you could meet, and none.** Huge effects favour different rules.
# - **Place the true markers at random,** so that the result does not hang on one arrangement.
# - **Put the outcome in the imputation model** whenever the aim is to estimate an effect.

# %% [markdown] tags=["example"]
# ## The paper's tables and figures
#
# **Table 4** is under *Strong effects*, with the printed counts beside ours. It cannot be matched
# count for count, as the paper gives neither its correlations nor its true markers. Only a
# simulation can test its claims, since nobody knows a real cohort's true markers. The
# [previous chapter](imputation.ipynb) lists the other tables and figures.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Is stepMI more discerning than Median, or only stricter? Give Median higher thresholds, and
# compare the two where they make about the same number of false picks.

# %% tags=["solution"]
stricter = {
    f"Median, beyond {limit}": emerson.Blocks("median", allocations, threshold=limit)
    for limit in (2, 2.2, 2.4, 2.6)
}
[medians] = emerson.marker_recovery(stricter, effects, **design)
both = pd.concat([strong.table.loc[["stepMI"]], medians.table])[["true picks", "false picks"]]
both

# %% tags=["solution", "hide-input"]
closest = (both["false picks"] - both.loc["stepMI", "false picks"]).abs().drop("stepMI").idxmin()
(true_mi, false_mi), (true_median, false_median) = both.loc[["stepMI", closest]].to_numpy()
page.say(
    f"The seed is the same, so these are the same cohorts. The row *{closest}* comes closest to "
    f"stepMI in false picks, with {false_median} against {false_mi}, and finds {true_median} true "
    f"markers against {true_mi}. "
    + (
        "So a stricter threshold does all that multiple imputation did."
        if true_median >= true_mi and false_median <= 1.1 * false_mi
        else "Only the difference that remains is multiple imputation's own."
    )
)

# %% [markdown] tags=["exercise"]
# Rerun with `patients` set to 1,000. Will the search in blocks make fewer false picks with
# four times the data?

# %% tags=["solution"]
search = {"Complete data": rules["Complete data"]}
small, large = (
    emerson.marker_recovery(search, [4, 2, 1, 0.5], patients=count, datasets=10, seed=seed)[0]
    .picks["false picks"]
    .mean()
    for count in (236, 1000)
)
assert large > small
print(f"False picks in a cohort: {small:.1f} with 236 patients, and {large:.1f} with 1,000.")

# %% [markdown] tags=["solution"]
# It makes more. A look-alike's association is real in any block that lacks the true marker, so its
# $t$ grows with the square root of the sample size. More data cannot mend a rule that asks the
# wrong question.

# %% [markdown] tags=["exercise"]
# Above, the complete cases were a random sample. Make values likelier to be missing for patients
# who had the event, as when tissue from aggressive tumours has been used up, and look again.

# %% tags=["solution"]
by_event = emerson.coverage_study(
    [0.5], replicates=replicates // 2 + 1, depends_on="event", seed=seed
)
by_event.loc[0.5, ["bias", "bias_se", "coverage", "width"]]

# %% tags=["solution", "hide-input"]
whole, cases, imputed = (
    by_event.loc[(0.5, way), :] for way in ("Complete data", "Complete cases", FORMS["cox"])
)
page.say(
    "The complete patients are now mostly those without an event, so few events remain. Their "
    f"interval is {cases['width'] / whole['width']:.1f} times as wide as with complete data, and "
    f"their bias is {cases['bias']:+.0%} (SE {cases['bias_se']:.0%}). The gaps still depend only "
    "on something that was recorded, which is what *missing at random* means, so imputation that "
    "uses the outcome is valid: the Cox-compatible form has "
    f"{imputed['width'] / whole['width']:.1f} times the width, and a bias of "
    f"{imputed['bias']:+.0%} (SE {imputed['bias_se']:.0%})."
)

# %% [markdown] tags=["exercise"]
# How many cohorts are needed to tell a coverage of 93% from 95%?

# %% [markdown] tags=["solution"]
# Over $n$ cohorts the standard error of a coverage near 95% is $\sqrt{0.95 \times 0.05 / n}$. For
# two points to be three standard errors, $n$ must be about 1,070. With 100 cohorts the standard
# error is 2.2 points: enough to expose a broken method, but not to certify a good one.
