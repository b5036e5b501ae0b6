# %% [markdown]
# # Nested cross-validation: can a smaller panel predict as well?
#
# A 16-gene assay for early breast cancer cost \$3,460 a patient when
# [Parisi et al. (2010)](https://doi.org/10.1186/bcr2633) measured 14 of its proteins in 638
# tumours. They asked two questions. Do the markers add anything to what the pathologist already
# reports? And would a few of them do as well as all?
#
# Choosing variables and judging the choice on the same patients always flatters the choice, so
# they nested one cross-validation inside another. This chapter runs their whole analysis. By the
# end you can choose a panel and estimate its performance honestly, read a stability plot, and
# explain why a p-value of $10^{-10}$ from cross-validation folds can mean nothing.

# %%
from typing import Literal

import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from survmark import nested_cv, screen
from survmark.cohort.conditions import parse_conditions
from survmark.cohort.describe import cohort_table
from survmark.cox.inference import hazard_ratios
from survmark.model.finish import finish_cox
from survmark.plots.forest import forest
from survmark.plots.theme import readable
from survmark.publish.page import Page, text
from survmark.resampling.noise import noise_check
from survmark.studies.parisi.figures import nested_panels
from survmark.studies.parisi.variable_sets import (
    TIE_RULES,
    comparison_table,
    false_positive_rates,
    nested_cv_by_set,
    nested_cv_in_subgroup,
    summary_table,
    with_variable_sets,
)

# %% tags=["parameters"]
# A bundled cohort's name, or the path of your table.
cohort: str = "parisi-public"
from survmark.publish.shared import *

# Named sets of variables, which may overlap; the last is the main one. Default: Markers, Clinical,
# Combined.
variable_sets: dict[str, list[str]] | None = None
# A prognostic index, such as the NPI, at which to split the patients into two halves.
split_by: str | None = None
# The value at or below which a patient is in the low half.
split_at: float = 4.4
# Subgroups by name, each a list of conditions that must all hold: {Young: ["age < 50", "er > 0 or
# pr > 0"]}.
subgroups: dict[str, list[str]] = {}
# Random partitions into outer folds.
repeats: PositiveInt = 100
# Outer folds.
folds: PositiveInt = 10
# Inner folds.
inner_folds: PositiveInt = 10
# Credit for tied scores: half, or none on the staircase, as published.
ties: Literal["half", "staircase"] = "half"
# Shuffled data sets on which false-positive rates are measured; 0 skips that section.
null_datasets: NonNegativeInt = 30

# %% [markdown]
# ## The patients
#
# The Yale tumours are not public, so the book applies the method to other patients. Like the
# study, the analysis keeps only patients with every variable measured, so that all the models
# meet the same people. [Multiple imputation](imputation.ipynb) is the better answer when gaps are
# common.

# %%
page = Page(globals())
for conditions in subgroups.values():
    parse_conditions(conditions)  # a mistyped condition should stop the run before it starts
everyone = page.cohort(cohort, **page.keywords)
everyone, sets = with_variable_sets(everyone, variable_sets)
patients = everyone.complete_cases()
page.table("cohort", cohort_table(everyone), caption="The cohort, before any patient is left out.")

# %%
unit = f" {text(patients.time_unit)}" if patients.time_unit else ""
events = int(patients.event.sum())
page.say(
    f"The analysis uses the {len(patients):,} of {len(everyone):,} patients who have all "
    f"{len(patients.variables)} variables; {events:,} of them had the event. "
    + (
        f"Follow-up ends at {censor_at:g}{unit}: anyone followed for longer counts as free of the "
        "event up to then."
        if censor_at
        else "All follow-up is used; the study stopped at 15 years (see `censor_at`)."
    )
)
if events < 10 * len(patients.variables):
    page.warn(
        f"There are only {events / len(patients.variables):.1f} events for each variable. Expect "
        "the full model to overfit, and the choice of variables to be unstable."
    )
page.record("patients", {"complete": len(patients), "events": events})

# %% [markdown]
# ## One variable at a time
#
# The study first fits a [Cox model](primer-cox.ipynb) to each variable alone. This describes the
# cohort but should not choose the panel: genes for proliferation rise and fall together, so several
# can each look strong while carrying the same information.

# %%
alone = screen(patients.select(markers=patients.variables, clinical=()))
ratios = hazard_ratios(alone["coef"], alone["se"])[["hazard_ratio", "low", "high"]]
page.table(
    "univariate",
    ratios.assign(p=alone["p"], q=alone["q"]).rename(index=readable).rename_axis("Variable"),
    caption="Each variable alone. A hazard ratio is for one unit of the variable, as it was "
    "recorded; q is the false discovery rate.",
)
page.record("univariate coefficient", alone["coef"].dropna())

# %% [markdown]
# ## Two loops, three roles for a patient
#
# The **outer loop** splits the patients into ten folds with equal numbers of events. Each fold
# takes a turn as the test set and stays locked away while the other nine build a model:
#
# 1. The **inner loop** splits those nine again into ten. On each inner training set, it starts
#    from all $p$ variables and repeatedly drops the one whose loss lowers the likelihood least.
#    That gives nested models with $p-1, \dots, 1$ variables.
# 2. The inner test fold scores each of them, and the best is kept with its score $h_k$.
# 3. The ten kept models vote. The *expected size* is $\sum h_k s_k / \sum h_k$, rounded, where
#    $s_k$ is a model's size. A variable's *stability* is the share of kept models that hold it,
#    either plain or weighted by $h_k$.
# 4. The **reduced model** takes the expected number of variables, in order of weighted stability.
#    It and the **full model** are fitted to the nine folds and scored on the tenth.
#
# The paper's pseudocode keeps every nested model in step 2, which would always give a size near
# $p/2$. Its text and results keep the best one, as we do.
#
# The score is a [time-dependent AUC](primer-judging.ipynb). At each test event's time $t$, it is
# the chance that a patient whose event came by $t$ scores above one still followed after $t$. The
# study averages this over the events: 0.5 is a coin toss and 1 is perfect.

# %%
settings = dict(repeats=repeats, folds=folds, inner_folds=inner_folds, seed=seed, n_jobs=n_jobs)
results, notes = nested_cv_by_set(patients, sets, ties=ties, **settings)
if not results:
    raise ValueError(" ".join(notes))
main = list(results)[-1]
page.figure(
    "variable-sets",
    nested_panels(results),
    caption=f"The study's Figure 1, from {repeats} × {folds} × {inner_folds} folds. Top: mean "
    "score ± one standard deviation over outer folds; the gap between training and test is "
    "overfitting. Middle: the reduced model's size. Bottom: how often each variable was chosen. "
    "Blue bars mark the final model.",
    alt="For each set of variables: test and training AUC of the full and reduced models, a "
    "histogram of model size, and a bar for how often each variable was selected.",
)


# %%
def report(name, found, notes, caption):
    """Show a table of results with any warnings, and record them for the book's check."""
    for note in notes:
        page.warn(text(note))
    if found:
        page.table(name, summary_table(found), caption=caption)
    for label, result in found.items():
        page.record(f"{name}, {label}", result.means(), error=result.monte_carlo_error())
        for kind, verb in (("constant", "sat out"), ("unbounded", "separated the events")):
            if counts := result.flagged[kind].loc[lambda count: count > 0].to_dict():
                fits = ", ".join(f"{text(key)} in {count:,}" for key, count in counts.items())
                total = len(result.folds) * (inner_folds + 1)
                page.warn(f"{text(label)}: some variables {verb}: {fits} of {total:,} fits.")


report("scores", results, notes, "Mean test AUC, and the final model, most stable variable first.")

# %%
chosen = results[main]
optimism = (chosen.folds["full_training"] - chosen.folds["full"]).mean()
firm = int((chosen.stability["selected"] >= 0.9).sum())
page.say(
    f"On its own training patients the full model ({text(main)}) scores {abs(optimism):.3f} "
    f"{'more' if optimism >= 0 else 'less'} than on test patients. Of the {chosen.size} variables "
    f"in its final model, {firm} {'was' if firm == 1 else 'were'} chosen in at least 90% of outer "
    "folds. A variable chosen about half of the time is one that a slightly different cohort "
    "could as well have dropped."
)

# %% [markdown]
# ## The final model
#
# Cross-validation judges a *procedure*, and each outer fold ends with a different model. To name
# one panel, the study takes the average size and the variables chosen most often, and fits them to
# all patients. The reduced models' test score is its best estimate of how that model will do.

# %%
page.table(
    "stability",
    chosen.stability.rename(index=readable).set_axis(
        ["Chosen (outer)", "Stability (inner)", "Weighted stability"], axis="columns"
    ),
    caption=f"{text(main)}: the share of outer reduced models that hold each variable, and its two "
    "inner stability scores, averaged over outer folds.",
    digits=2,
)
page.figure(
    "final-model",
    forest(chosen.model.table(), xlabel="Hazard ratio per unit (95% CI)"),
    caption="The final model. The variables were chosen on these same patients, so the hazard "
    "ratios lie too far from 1 and the intervals are too narrow.",
    alt="Forest plot of the final model's hazard ratios with 95% intervals.",
)

# %%
if chosen.model.unbounded:
    page.warn(
        f"No model is saved: the coefficient of {text(', '.join(chosen.model.unbounded))} is "
        "unbounded. Merge rare categories or leave the variable out."
    )
else:
    model = finish_cox(patients, chosen.model, name="Nested cross-validation")
    page.model(model)
    horizon = predict_at or patients.outcome.usual_horizon()
    risk = model.absolute_risk(patients, horizon).groupby(model.risk_group(patients), observed=True)
    shares = " and ".join(f"{share:.0%} in the {group}" for group, share in risk.mean().items())
    page.say(
        f"Split at the median score, the mean predicted risk by {horizon:.3g}{unit} is {shares} "
        "group, ignoring competing causes. The model is saved as `model.json`."
        if risk.mean().notna().all()
        else f"The model is saved as `model.json`. Follow-up does not reach {horizon:.3g}{unit}."
    )

# %% [markdown]
# ## Is the difference real?
#
# The study compares two models by a Mann-Whitney test on their 1,000 fold scores, as if those
# were 1,000 independent experiments. They are the same patients reshuffled. More repeats measure
# ever more exactly what happened *in this cohort*, and say nothing new about the next one, so any
# chance difference becomes significant.
#
# The sound test pairs the models fold by fold and widens the variance of the mean difference from
# $s^2/J$, for $J$ folds, to $s^2 (1/J + n_\text{test}/n_\text{train})$
# ([Nadeau and Bengio 2003](https://doi.org/10.1023/A:1024068626366)). The second term does not
# shrink with repeats. The correction is approximate.

# %%
comparisons = comparison_table(results, against=main)
READ_TESTS = "Differences in test AUC. The 95% interval and p are from the corrected test."
page.table("comparisons", comparisons, caption=READ_TESTS + " Sets are compared by full models.")

# %%
corrected, published = (comparisons[["p", "p (Mann-Whitney)"]] < 0.05).sum()
page.say(
    f"Of these {len(comparisons)} differences, the published test calls {published} significant at "
    f"5%, and the corrected test {corrected}."
)

# %% [markdown]
# ## Tied scores
#
# A model of a few graded variables gives many patients the same score. The study measures the area
# under the ROC *staircase*, which counts a tied pair as a wrong answer. A model that gives everyone
# one score then earns 0, where guessing earns 0.5. Half credit, the usual rule and our default,
# treats a tie as a guess. The rule matters least to models with continuous markers, so the
# staircase tilts the comparison in their favour.

# %% tags=["hide-input"]
other_rule = "staircase" if ties == "half" else "half"
by_rule = {
    ties: results,
    other_rule: nested_cv_by_set(patients, sets, ties=other_rule, **settings)[0],
}
credit = pd.concat(
    {
        TIE_RULES[rule]: summary_table(by_rule[rule])[["Full", "Reduced"]].stack()
        for rule in TIE_RULES
    },
    axis="columns",
).rename_axis(["Variables", "Model"])
credit["Lost to ties"] = (credit.iloc[:, 0] - credit.iloc[:, 1]).round(3)
page.table("ties", credit, caption="Mean test AUC under each rule, on the same folds.")

# %% [markdown]
# ## What the tests do when there is nothing to find
#
# Shuffle the outcomes among the patients and no model can predict them: every true AUC is 0.5. A
# test at the 5% level should then find a difference between the full and reduced models in 5% of
# such data sets.

# %%
rates = None
if null_datasets:
    few = patients.keep(list(chosen.stability.index[:5]))
    rates = false_positive_rates(
        few, datasets=null_datasets, repeats=repeats, seed=seed, n_jobs=n_jobs
    )

# %%
if rates is None:
    page.say("This page does not measure the false-positive rates (`null_datasets` is 0).")
else:
    tests = rates[["Corrected test", "Mann-Whitney"]]
    page.table(
        "false-positives",
        rates.assign(**tests.map("{:.0%}".format)).rename_axis("Tie rule"),
        caption=f"Mean test AUC, and the share of {null_datasets} shuffled data sets in which each "
        f"test rejects. To save time each has {len(few.variables)} variables and at most a few "
        f"hundred patients. A share has a standard error of up to {0.5 / null_datasets**0.5:.0%}; "
        "the [benchmarks](../reference/benchmarks.md) give a closer figure.",
    )
    page.record("false-positive rate", tests.iloc[0], error=0.5 / null_datasets**0.5)

# %% [markdown]
# ## Low and high risk: the two halves
#
# The Nottingham Prognostic Index (NPI) is $0.2 \times$ size in cm, plus grade, plus node stage (1
# for no positive nodes, 2 for one to three, 3 for more). The study splits its patients at 4.4 and
# finds a different panel in each half. Bear in mind that two *random* halves would also give
# different panels.

# %% [markdown] tags=["example"]
# The two public series record no NPI, and are too small for subgroups. The
# [simulated twin](nested-cv-twin.ipynb) and the [Rotterdam cohort](nested-cv-rotterdam.ipynb) show
# this section and the next.

# %% tags=["hide-input"]
halves, notes = {}, []
for side, sign in (("Low", "<="), ("High", ">")) if split_by else ():
    name = f"{side} {readable(split_by)}"
    found, why = nested_cv_in_subgroup(
        patients, name, [f"{split_by} {sign} {split_at}"], {name: sets[main]}, ties=ties, **settings
    )
    halves, notes = halves | found, notes + why

# %%
if not split_by:
    page.warn("The two halves are skipped: `split_by` names no prognostic index.")
report("halves", halves, notes, f"The two halves, split at {split_at:g}.")
if halves:
    page.figure(
        "halves",
        nested_panels(halves),
        caption=f"The study's Figure 2: the same panels for each half ({text(main)}).",
        alt="Scores, model sizes and variable stability for the low and the high half.",
    )
    page.table("halves-comparisons", comparison_table(halves), caption=READ_TESTS)

# %% [markdown]
# ## The patients who are offered the test
#
# The commercial assay is meant for node-negative, hormone-receptor-positive patients, for whom
# chemotherapy is the open question. They are fewer and have fewer events, so a full model
# overfits more and has more to gain from pruning.

# %%
subgroup_sets = {label: sets[label] for label in (main, "Clinical") if label in sets}
by_subgroup = {
    name: nested_cv_in_subgroup(patients, name, conditions, subgroup_sets, ties=ties, **settings)
    for name, conditions in subgroups.items()
}

# %%
if not subgroups:
    page.warn("This section is skipped: `subgroups` names no subgroup.")
for number, (name, (found, notes)) in enumerate(by_subgroup.items(), start=1):
    report(f"subgroup-{number}", found, notes, f"{text(name)}.")
    if found:
        page.figure(
            f"subgroup-{number}",
            nested_panels(found),
            caption=f"The study's Figure 3. {text(name)}.",
            alt=f"Scores, model sizes and variable stability in the subgroup {name}.",
        )
        tests = comparison_table(found, against=main if main in found else None)
        page.table(f"subgroup-{number}-comparisons", tests, caption=READ_TESTS)

# %% [markdown]
# ## Published against found

# %%
page.say(
    "A claimed gain *holds* if the corrected 95% interval lies above zero, *does not hold* if it "
    "rules out even half of the published gain, and is otherwise *unclear*. These are other "
    "patients and other assays, so a verdict is on the method here, not on the Yale result."
)
NODE_NEGATIVE = "Node-negative, receptor-positive"
gains = [comparisons, comparison_table(halves)]
if NODE_NEGATIVE in by_subgroup and main in by_subgroup[NODE_NEGATIVE][0]:
    gains.append(comparison_table({NODE_NEGATIVE: by_subgroup[NODE_NEGATIVE][0][main]}))
gains = {row.Index: row for table in gains for row in table.itertuples()}
for row, claim, before, after in [
    ("Combined − Clinical", "Markers add to the clinical variables", 0.712, 0.746),
    ("Combined − Markers", "Clinical variables add to the markers", 0.627, 0.746),
    ("Markers: reduced − full", "Fewer markers predict better than all", 0.627, 0.651),
    ("Combined: reduced − full", "Reduction improves the combined model", 0.746, 0.757),
    ("Low NPI: reduced − full", "Reduction helps at low NPI", 0.625, 0.675),
    ("High NPI: reduced − full", "Reduction changes nothing at high NPI", None, None),
    (f"{NODE_NEGATIVE}: reduced − full", "Reduction helps in the assay's patients", 0.63, 0.71),
]:
    gain = gains.get(row)
    if gain is None:
        verdict = "not testable"
    elif before is None:  # a claim of no change needs an interval that is narrow and about zero
        narrow = max(-gain.low, gain.high) < 0.03
        verdict = "holds" if narrow else "unclear" if gain.p >= 0.05 else "does not hold"
    else:
        too_small = gain.high < (after - before) / 2
        verdict = "holds" if gain.low > 0 else "does not hold" if too_small else "unclear"
    page.claim(
        row,
        claim=claim,
        published=f"AUC {after - before:+.3f} ({after} v {before})" if before else "p = 0.49",
        found=f"{gain.difference:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})" if gain else "–",
        verdict=verdict,
    )
page.claims()

# %%
study = pd.DataFrame(
    [(0.627, 0.651, "4 of 14"), (0.712, 0.713, "–"), (0.746, 0.757, "10 of 18")],
    ["Markers", "Clinical", "Combined"],
    ["Full", "Reduced", "Kept"],
)
both = pd.concat(
    {"Published": study, "Found": summary_table(by_rule["staircase"])[study.columns]},
    axis="columns",
    join="inner",
)
if len(both):
    page.table("published", both, caption="Mean test AUC, both on the study's staircase rule.")
if patients.truth is not None:
    planted = set(patients.truth.index[patients.truth != 0]) & set(sets[main])
    kept = set(chosen.model.variables)
    page.say(
        f"The truth is known here: {len(planted)} variables have an effect. The final model holds "
        f"{len(kept & planted)} of them, and {len(kept - planted)} that have none."
    )

# %% [markdown]
# ## What to do differently today
#
# - **Keep the nesting.** It is what makes the test scores honest, and many later papers omit it.
# - **Report a paired difference with an interval**, and never test fold scores as if independent.
# - **Give ties half credit**, above all when a clinical model is the comparator.
# - **Show stability.** One panel from one cohort is one draw among many that predict about equally.
# - **Keep age continuous and impute gaps.** Splitting at 50 and dropping a fifth of the patients
#   both throw information away.
# - **If prediction is the aim, try shrinkage.** [Comparing strategies](compare.ipynb) sets this
#   procedure beside ridge and the lasso on the same folds.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Rerun the main set with `repeats` of 1, 4 and 16. What happens to each test's p-value, and why?

# %% tags=["solution"]
main_patients = patients.keep(list(chosen.stability.index))
reruns = {
    f"{count} × {folds}": nested_cv(main_patients, **settings | {"repeats": count})
    for count in (1, 4, 16)
}
page.table("exercise-repeats", comparison_table(reruns), caption="More repeats, same patients.")

# %% [markdown] tags=["solution"]
# The corrected interval settles at a width fixed by the number of patients. Mann-Whitney's p-value
# heads for zero with enough repeats unless the difference is exactly nil, though no patient was
# added.

# %% [markdown] tags=["exercise"]
# Split the patients into two halves *at random* and choose a panel in each. How far do the panels
# agree? What does that mean for the study's different panels at low and high NPI?

# %% tags=["solution"]
from survmark.resampling.folds import balanced_folds
from survmark.resampling.seeds import generator

half = balanced_folds(patients.event, patients.stratum, 2, generator(seed, "random halves"))
random_halves = {
    f"Half {k + 1}": nested_cv(main_patients.take(half == k), repeats=3, seed=seed) for k in (0, 1)
}
page.table("exercise-halves", summary_table(random_halves), caption="Two random halves.")

# %% [markdown] tags=["solution"]
# These halves come from one population, so every difference between their panels is chance.
# Different panels in two subgroups are no evidence of different biology unless they differ by more
# than this. The direct question needs a test of interaction.

# %% [markdown] tags=["exercise"]
# Shuffle the outcomes and compare two estimates of performance: the nested one, and the shortcut of
# picking the three best variables on *all* patients before cross-validating them. Which gives 0.5?


# %% tags=["solution"]
def nested(shuffled, seed):
    return nested_cv(shuffled, repeats=1, seed=seed).folds["reduced"].mean()


def shortcut(shuffled, seed):
    p = screen(shuffled.select(markers=shuffled.variables, clinical=()))["p"]
    best = shuffled.keep(list(p.nsmallest(3).index))
    return nested_cv(best, repeats=1, seed=seed).folds["full"].mean()


sample = main_patients.take(generator(seed, "sample").permutation(len(patients))[:250])
for estimate in (nested, shortcut):
    print(estimate.__name__, noise_check(estimate, sample, seed=seed))

# %% [markdown] tags=["solution"]
# The nested estimate stays within chance of 0.5. The shortcut's test patients helped to pick the
# variables, so it finds signal in pure noise, and the more candidates there are, the more it finds.
