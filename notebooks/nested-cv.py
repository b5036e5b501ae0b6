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

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from survmark import added_value, fit_cox, mean_auc, nested_cv, screen
from survmark.assays import find_repeats
from survmark.cohort import cohort_table, parse_conditions
from survmark.model import finish_cox
from survmark.plots import forest, readable
from survmark.publish import Page, text
from survmark.studies import group_risks, parisi
from survmark.validation import hazard_ratios

# %% tags=["parameters"]
# A bundled cohort's name, or the path of your table.
cohort: str = "parisi-public"
from survmark.publish.shared import *

# Named sets of variables, which may overlap; the last is the main one. Default: Markers, Clinical,
# Combined.
variable_sets: dict[str, list[str]] | None = None
# Pairs of columns that measure one thing in two ways, as in {er: ESR1}: the pathologist's score,
# then the assay's.
assay_pairs: dict[str, str] = {}
# A prognostic index, such as the NPI, at which to split the patients into two halves.
split_by: str | None = None
# The value at or below which a patient is in the low half.
split_at: float = 4.4
# The upper limits of the index's usual risk groups, which are counted. Default: 3.4 and 5.4 for a
# column named NPI.
index_cuts: list[float] | None = None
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
# Like the study, the analysis keeps only patients with every variable measured, so that all the
# models meet the same people. [Multiple imputation](imputation.ipynb) is the better answer when
# gaps are common.

# %% [markdown] tags=["example"]
# The Yale tumours are not public. This page uses two small series that measured 13 of the same 14
# genes as mRNA. Other pages run the same code on far more patients and fewer markers, in
# [METABRIC](nested-cv-metabric.ipynb) and [Rotterdam](nested-cv-rotterdam.ipynb), and on a
# [simulated twin](nested-cv-twin.ipynb) of the study.

# %%
page = Page(globals())
everyone, sets = parisi.with_variable_sets(page.cohort(cohort, **page.keywords), variable_sets)
everyone = everyone.where(find_repeats(everyone).first, "Counting a repeated patient once")
patients = everyone.complete_cases()

# %% tags=["hide-input"]
for conditions in subgroups.values():
    parse_conditions(conditions)  # a mistyped condition should stop the run before it starts
page.patients(patients)
page.table("cohort", cohort_table(everyone), caption="The cohort, with the patients who have gaps.")
unit = f" {text(patients.time_unit)}" if patients.time_unit else ""
events = int(patients.event.sum())
page.say(
    f"The analysis uses the {len(patients):,} of {len(everyone):,} patients who have all "
    f"{len(patients.variables)} variables; {events:,} of them had the event. "
    + (
        f"Follow-up ends at {censor_at:g}{unit}: anyone followed for longer counts as free of the "
        "event up to then."
        if censor_at
        else "All follow-up is used (see `censor_at`)."
    )
)
if events < 10 * len(patients.variables):
    page.warn(
        f"There are only {events / len(patients.variables):.1f} events for each variable. Expect "
        "the full model to overfit, and the choice of variables to be unstable."
    )
for needed, what in (
    (patients.batch, "the mean and SD by which each batch's markers are standardised"),
    ("spline" in patients.transform.values(), "the knots of each spline"),
):
    if needed:
        page.say(f"Each outer training set learns for itself {what}.")
page.record("patients", {"complete": len(patients), "events": events})

# %% [markdown] tags=["example"]
# ### Two ways to measure one protein
#
# The study had ER, PR and HER2 twice over: as a pathologist's score of a stained slide (IHC), and
# as a machine's reading of its fluorescence (AQUA). Their rank correlations were 0.73, 0.64 and
# 0.71, so it kept the pathologist's scores, which cost nothing extra. No public cohort has AQUA
# readings; the nearest that we have is the receptor's status beside its gene's mRNA.

# %%
agreement = parisi.rank_correlations(everyone, assay_pairs)

# %% tags=["hide-input"]
if assay_pairs:
    page.table(
        "assay-pairs",
        agreement.rename(columns={"rho": "Rank correlation"}),
        caption="Spearman's correlation between two measures of one thing, within any strata.",
        digits=2,
    )

# %% [markdown]
# ## One variable at a time
#
# The study first fits a [Cox model](primer-cox.ipynb) to each variable alone. This describes the
# cohort but should not choose the panel: variables that rise and fall together can each look
# strong while carrying the same information.

# %%
alone = screen(parisi.on_one_scale(patients).select(markers=patients.variables, clinical=()))

# %% tags=["hide-input"]
ratios = hazard_ratios(alone["coef"], alone["se"])[["hazard_ratio", "low", "high"]]
page.table(
    "univariate",
    ratios.assign(p=alone["p"], q=alone["q"]).rename_axis("Variable"),
    caption="Each variable alone, as a straight line; q is the false discovery rate. A hazard "
    "ratio is for one unit of the variable as it was read"
    + (", or for one SD of a marker within its batch." if patients.batch else "."),
)
page.record("univariate coefficient", alone["coef"].dropna())

# %% [markdown]
# ## Two loops, three roles for a patient
#
# The **outer loop** splits the patients into folds with equal numbers of events. Each fold takes a
# turn as the test set and stays locked away while the others build a model:
#
# 1. The **inner loop** splits those others into folds again. On each inner training set, it starts
#    from all $p$ variables and repeatedly drops the one whose loss lowers the likelihood least.
#    That gives nested models with $p-1, \dots, 1$ variables.
# 2. The inner test fold scores each of them, and the best is kept with its score $h_k$.
# 3. The kept models vote. The *expected size* is $\sum h_k s_k / \sum h_k$, rounded, where $s_k$ is
#    a model's size. A variable's *stability* is the share of kept models that hold it, either
#    plain or weighted by $h_k$.
# 4. The **reduced model** takes the expected number of variables, in order of weighted stability.
#    It and the **full model** are fitted to the outer training set and scored on the test fold.
#
# The paper's pseudocode keeps every nested model in step 2, which would always give a size near
# $p/2$. Its text and results keep the best one, as we do.
#
# The score is a [time-dependent AUC](primer-judging.ipynb). At each test event's time $t$, it is
# the chance that a patient whose event came by $t$ scores above one still followed after $t$. The
# study averages this over the events: 0.5 is a coin toss and 1 is perfect.

# %%
settings = dict(repeats=repeats, folds=folds, inner_folds=inner_folds, seed=seed, n_jobs=n_jobs)
found = parisi.nested_cv_by_set(patients, sets, ties=ties, both_rules=True, **settings)
if not found.results:
    raise ValueError(" ".join(found.notes))
main, chosen = list(found.results.items())[-1]


# %% tags=["hide-input"]
def report(name, by_set, about):
    """Show the study's figure and table, with any warnings, and record the results."""
    for note in by_set.notes:
        page.warn(text(note))
    if by_set.results:
        page.figure(
            name,
            by_set.plot(),
            caption=f"{about}, from {repeats} × {folds} outer and {inner_folds} inner folds. Top: "
            "mean score ± one standard deviation over outer folds; the gap between training and "
            "test is overfitting. Middle: the reduced model's size. Bottom: how often each "
            "variable was chosen. Blue bars mark the final model.",
        )
        caption = f"{about}: mean test AUC, and the final model, most stable variable first."
        page.table(name, by_set.table(), caption=caption)
    for label, result in by_set.results.items():
        page.record(f"{name}, {label}", result.means(), error=result.monte_carlo_error())
        for kind, verb in (("constant", "sat out"), ("unbounded", "separated the events")):
            if counts := result.flagged[kind].loc[lambda count: count > 0].to_dict():
                fits = ", ".join(f"{text(key)} in {count:,}" for key, count in counts.items())
                total = len(result.folds) * (inner_folds + 1)
                page.warn(f"{text(label)}: some variables {verb}: {fits} of {total:,} fits.")


report("scores", found, "Each set of variables")
optimism = (chosen.folds["full_training"] - chosen.folds["full"]).mean()
firm = int((chosen.stability["selected"] >= 0.9).sum())
page.say(
    f"On its own training patients the full model ({text(main)}) scores {abs(optimism):.3f} "
    f"{'more' if optimism >= 0 else 'less'} than on test patients. Its final model keeps "
    f"{chosen.size} of {len(chosen.stability)} variables, and at least 90% of outer folds agree on "
    f"{firm}. A variable chosen about half of the time is one that a slightly different cohort "
    "could as well have dropped."
)

# %% [markdown] tags=["example"]
# ### One outer fold by hand
#
# The package does all this in compiled code, which skips the fits that cannot win. Here are the
# four steps written plainly, for the first outer fold. They give the same answer.

# %% tags=["example"]
from survmark.resampling import balanced_folds, generator


def deal(group, count, *key):
    return balanced_folds(group.event, group.stratum, count, generator(seed, *key))


def fit(train, names):
    return fit_cox(train.keep([n for n in train.variables if n.rstrip("'") in names]), strict=False)


def auc(train, test, names):
    score = fit(train, names).predict(test)
    return mean_auc(test.time, test.event, score, strata=test.stratum, ties=ties)


variables = [name for name in patients.variables if name in chosen.stability.index]
outer = deal(patients, folds, "outer folds", 0)
ready = parisi.on_one_scale(patients, patients.take(outer != 0)).as_recorded()  # if in batches
training, locked_away = ready.take(outer != 0), ready.take(outer == 0)
inner = deal(training, inner_folds, "inner folds", 0, 0)
votes, total = pd.Series(0.0, variables), 0.0
for k in range(inner_folds):
    train, test = training.take(inner != k), training.take(inner == k)
    model, scored = variables, []
    while len(model) > 1:  # step 1
        smaller = [[name for name in model if name != dropped] for dropped in model]
        model = max(smaller, key=lambda names: fit(train, names).loglik)
        scored.append((round(auc(train, test, model), 12), model))
    h, best = max(reversed(scored), key=lambda pair: pair[0])  # step 2; ties go to the smaller
    votes[best] += h  # step 3
    total += h
reduced = list(votes.nlargest(int(votes.sum() / total + 0.5)).index)  # step 4

by_hand = [auc(training, locked_away, variables), auc(training, locked_away, reduced), len(reduced)]
compiled = chosen.folds.loc[(0, 0), ["full", "reduced", "size"]]
assert np.allclose(by_hand, compiled)
pd.DataFrame([by_hand, compiled.to_list()], ["By hand", "Compiled"], ["Full", "Reduced", "Size"])

# %% [markdown]
# ## The final model
#
# Cross-validation judges a *procedure*, and each outer fold ends with a different model. To name
# one panel, the study takes the average size and the variables chosen most often, and fits them to
# all patients. The reduced models' test score is its best estimate of how that model will do.

# %%
final = None
if not chosen.model.unbounded:
    final = finish_cox(parisi.on_one_scale(patients), chosen.model, name="Nested cross-validation")

# %% tags=["hide-input"]
headers = ["Chosen (outer)", "Stability (inner)", "Weighted stability"]
page.table(
    "stability",
    chosen.stability.set_axis(headers, axis="columns"),
    caption=f"{text(main)}: the share of outer reduced models that hold each variable, and its two "
    "inner stability scores, averaged over outer folds.",
    digits=2,
)
page.figure(
    "final-model",
    forest(chosen.model.table(), xlabel="Hazard ratio per unit (95% CI)"),
    caption="The final model, in the units of the table of single variables. The variables were "
    "chosen on these same patients, so the hazard ratios tend to lie too far from 1 and the "
    "intervals are too narrow.",
)
if final is None:
    page.warn(
        f"No model is saved: the coefficient of {text(', '.join(chosen.model.unbounded))} is "
        "unbounded. Merge rare categories or leave the variable out."
    )
else:
    page.model(final)
    horizon = predict_at or patients.outcome.usual_horizon()
    page.say(f"{text(group_risks(final, patients, horizon))} It is saved as `model.json`.")
if patients.truth is not None:
    planted = set(patients.truth.index[patients.truth != 0]) & set(sets[main])
    kept = set(chosen.model.variables)
    page.say(
        f"The truth is known here: {len(planted)} variables have an effect. The final model holds "
        f"{len(kept & planted)} of them, and {len(kept - planted)} that have none."
    )

# %% [markdown]
# ## Is the difference real?
#
# The study compares two models by a Mann-Whitney test on their fold scores, as if each fold were
# an independent experiment. They are the same patients reshuffled. More repeats measure ever more
# exactly what happened *in this cohort*, and say nothing new about the next one, so with enough of
# them any chance difference becomes significant.
#
# The sound test pairs the models fold by fold and widens the variance of the mean difference from
# $s^2/J$, for $J$ folds, to $s^2 (1/J + n_\text{test}/n_\text{train})$
# ([Nadeau and Bengio 2003](https://doi.org/10.1023/A:1024068626366)). The second term does not
# shrink with repeats. The correction is approximate.

# %%
comparisons = found.comparisons()

# %% tags=["hide-input"]
READ_TESTS = "Differences in test AUC. The 95% interval and p are from the corrected test."
page.table(
    "comparisons",
    comparisons,
    caption=f"{READ_TESTS} Any two sets are compared twice: by full and by reduced models.",
)
corrected, published = (comparisons[["p", "p (Mann-Whitney)"]] < 0.05).sum()
page.say(
    f"At the 5% level, the published test finds a difference in {published} of {len(comparisons)} "
    f"rows, and the corrected test in {corrected}."
)

# %% [markdown]
# A difference in AUC says how *much* markers add, and is a weak test of whether they add anything.
# That question has a test of its own, which gives each clinical variable a curve so that no marker
# gains by standing in for one. Clear evidence with a small gain is common.

# %%
evidence = added_value(everyone, seed=seed)

# %% tags=["hide-input"]
page.say(str(evidence))
page.record("added value p", evidence.p)

# %% [markdown]
# ## Tied scores
#
# A model of a few graded variables gives many patients the same score. The study measures the area
# under the ROC *staircase*, which counts a tied pair as a wrong answer. A model that gives everyone
# one score then earns 0, where guessing earns 0.5. Half credit, the usual rule, treats a tie as a
# guess. The rule can act twice: on a model's test score, and on which model the inner loop keeps.

# %%
credit = found.ties()

# %% tags=["hide-input"]
page.table("ties", credit, caption="Mean test AUC under each rule, on the same folds.")
lost = credit.iloc[:, -1]
page.record("lost to ties", lost)
full = lost.xs("Full", level="Model").round(3)
page.say(
    "The staircase costs the full models "
    + ", ".join(f"{cost:z.3f} ({text(label)})" for label, cost in full.items())
    + "."
    + f" It therefore tilts a comparison against {text(full.idxmax())}."
    * bool(np.ptp(full) > 0.002)
    + " A reduced model's row also holds the change in which variables were chosen, so it can go "
    "either way."
)

# %% [markdown]
# ## What the tests do when there is nothing to find
#
# Shuffle the outcomes among the patients and no model can predict them: every true AUC is 0.5. A
# test at the 5% level should then find a difference between the full and reduced models in 5% of
# such data sets.

# %%
few = patients.keep(list(chosen.stability.index[:5]))
rates = (
    parisi.false_positive_rates(few, datasets=null_datasets, **settings) if null_datasets else None
)

# %% tags=["hide-input"]
if rates is None:
    page.say("This run does not measure the false-positive rates (`null_datasets` is 0).")
else:
    tests = rates[["Corrected test", "Mann-Whitney"]]
    page.table(
        "false-positives",
        rates.assign(**tests.map("{:.0%}".format)).rename_axis("Tie rule"),
        caption=f"Mean test AUC, and the share of {null_datasets} shuffled data sets in which each "
        f"test rejects. To save time each has {len(few.variables)} variables, and a large cohort "
        f"is sampled. A share has a standard error of up to {0.5 / null_datasets**0.5:.0%}; "
        "the [benchmarks](../reference/benchmarks.md) give a closer figure.",
    )
    page.record("false-positive rate", tests.iloc[0], error=0.5 / null_datasets**0.5)

# %% [markdown]
# ## Patients at low and at high risk
#
# Patients at different levels of risk may need different panels. Bear in mind that two *random*
# halves would also give different panels.

# %% [markdown] tags=["example"]
# The study uses the Nottingham Prognostic Index (NPI): $0.2 \times$ size in cm, plus grade, plus
# node stage (1 for no positive nodes, 2 for one to three, 3 for more). Its usual groups, cut at 3.4
# and 5.4, held 124, 265 and 120 patients. Those were too few, so it made two halves at 4.4.
#
# The two series on this page record no NPI. The [Rotterdam](nested-cv-rotterdam.ipynb) and
# [twin](nested-cv-twin.ipynb) pages show this section and the next.

# %%
halves = parisi.BySet({})
for side, sign in (("Low", "<="), ("High", ">")) if split_by else ():
    name, rule = f"{side} {readable(split_by)}", [f"{split_by} {sign} {split_at}"]
    halves |= parisi.nested_cv_in_subgroup(
        patients, name, rule, {name: sets[main]}, ties=ties, **settings
    )

# %% tags=["hide-input"]
if not split_by:
    page.say("This run makes no halves: `split_by` names no prognostic index.")
report("halves", halves, f"The halves, split at {split_at:g} ({text(main)})")
if halves.results:
    page.table("halves-comparisons", halves.comparisons(between=False), caption=READ_TESTS)
if halves.results and (cuts := index_cuts or [3.4, 5.4] * (split_by.lower() == "npi")):
    groups = parisi.index_groups(patients, split_by, cuts).rename_axis(readable(split_by))
    page.table("index-groups", groups, caption="The patients in each of the index's usual groups.")
    page.record("index groups", groups["Patients"])

# %% [markdown]
# ## Subgroups
#
# A subgroup has fewer events, so a full model overfits more and has more to gain from pruning.

# %% [markdown] tags=["example"]
# The study's subgroup is the one for which the commercial assay is meant: node-negative,
# hormone-receptor-positive patients, for whom chemotherapy is the open question.

# %%
subgroup_sets = {label: sets[label] for label in sets if label in ("Clinical", main)}
by_subgroup = {
    name: parisi.nested_cv_in_subgroup(
        patients, name, conditions, subgroup_sets, ties=ties, **settings
    )
    for name, conditions in subgroups.items()
}

# %% tags=["hide-input"]
if not subgroups:
    page.say("This run has no subgroup: `subgroups` names none.")
for number, (name, within) in enumerate(by_subgroup.items(), start=1):
    report(f"subgroup-{number}", within, text(name))
    if within.results:
        page.table(f"subgroup-{number}-comparisons", within.comparisons(), caption=READ_TESTS)

# %% [markdown]
# ## Published against found
#
# These are other patients and other assays, so a verdict is on the method here, and not on the
# Yale result. A claim is listed only if this run has the variables for it.

# %% tags=["hide-input"]
NODE_NEGATIVE = "Node-negative, receptor-positive"
tables = [comparisons, halves.comparisons(between=False)]
if NODE_NEGATIVE in by_subgroup:
    tables.append(by_subgroup[NODE_NEGATIVE].comparisons().rename(index="Assay, {}".format))
gains = {row[0]: row[1:4] for table in tables for row in table.itertuples()}
CLAIMS = {
    "markers add": ("Markers raise the AUC of the clinical variables", 0.746, 0.712),
    "markers add, reduced": ("Markers raise it when both models are reduced", 0.757, 0.713),
    "clinical adds": ("Clinical variables raise the AUC of the markers", 0.746, 0.627),
    "clinical beats markers": ("Clinical variables alone beat markers alone", 0.712, 0.627),
    "markers reduced": ("Fewer markers predict better than all", 0.651, 0.627),
    "combined reduced": ("Reduction improves the combined model", 0.757, 0.746),
    "low NPI": ("Reduction helps at low NPI", 0.675, 0.625),
    "node-negative": ("Reduction helps in node-negative, receptor-positive patients", 0.71, 0.63),
}
compared = [
    *("Combined − Clinical, full", "Combined − Clinical, reduced", "Combined − Markers, full"),
    *("Clinical − Markers, full", "Markers: reduced − full", "Combined: reduced − full"),
    *("Low NPI: reduced − full", "Assay, Combined: reduced − full"),
]
sign = "≤" if evidence.p <= 0.001 else "="
about_markers = f"{evidence.markers} markers; test of added value, p {sign} {evidence.p:.3f}"
for row, (name, (claim, better, worse)) in zip(compared, CLAIMS.items(), strict=True):
    if row in gains:
        page.claim(
            name,
            claim=claim,
            published=f"AUC {better - worse:+.3f} ({better} against {worse})",
            found=gains[row],
            gain=better - worse,
            note=about_markers * (name == "markers add" and evidence.p > 0),
        )
if gain := gains.get("High NPI: reduced − full"):
    claim, printed = "Reduction changes little at high NPI", "No difference in AUC (p = 0.49)"
    # "Little" is under half of the gain at low NPI.
    page.claim(
        "high NPI", claim=claim, published=printed, found=gain, at_least=-0.025, at_most=0.025
    )
for pair, *weakest in agreement.sort_values("rho").head(1).itertuples() if assay_pairs else ():
    page.claim(
        "assays agree",
        claim="The pathologist's score follows the quantitative assay",
        published="Rank correlations of 0.64 to 0.73 with AQUA",
        found=tuple(weakest[1:]),
        gain=0.64,
        measure=f"{text(pair)}:",
        spec=".2f",
    )
if page.results.claims:
    page.claims()
else:
    page.say("None of the study's claims concerns these sets of variables.")
study = pd.DataFrame(
    [(0.627, 0.651, "4 of 14"), (0.712, 0.713, "–"), (0.746, 0.757, "10 of 18")],
    ["Markers", "Clinical", "Combined"],
    ["Full", "Reduced", "Kept"],
)
ours = parisi.BySet(found.by_rule["staircase"]).table()[study.columns]
both = pd.concat({"Published": study, "Found": ours}, axis="columns", join="inner")
if len(both):
    page.table("published", both, caption="Mean test AUC, both on the study's staircase rule.")

# %% [markdown]
# ## What to do differently today
#
# - **Keep the nesting.** It is what makes the test scores honest.
# - **Report a paired difference with an interval**, and never test fold scores as if independent.
# - **Give ties half credit**, above all when a model of graded variables is the comparator.
# - **Show stability.** One panel from one cohort is one draw among many that predict about equally.
# - **Keep measurements continuous, and impute gaps.** The study split age at 50 and dropped a fifth
#   of its patients, and both throw information away.
# - **If prediction is the aim, try shrinkage.** [Comparing strategies](compare.ipynb) sets this
#   procedure beside ridge and the lasso on the same folds.

# %% [markdown] tags=["example"]
# ## On the whole of METABRIC
#
# The bundled `metabric` has four genes and no NPI. The full study, which you can
# [download from cBioPortal](https://www.cbioportal.org/study/summary?id=brca_metabric), has the
# NPI, the cause of death and genome-wide expression. In its folder, run:
#
# ```text
# cat > parisi.yml <<'END'
# cohort: data_clinical_patient.txt
# marker_file: data_mrna_illumina_microarray.txt
# id: PATIENT_ID
# time: OS_MONTHS
# time_unit: months
# censor_at: 180
# event: VITAL_STATUS
# event_value: Died of Disease
# censored: [Living, Died of Other Causes]
# markers: [AURKA, BCL2, CCNB1, CD68, MKI67, MMP11, ESR1, PGR, ERBB2]
# clinical: [NPI, AGE_AT_DIAGNOSIS, ER_IHC]
# assay_pairs: {ER_IHC: ESR1}
# split_by: NPI
# END
# survmark run nested-cv -f parisi.yml -p n_jobs -1 --out parisi
# ```
#
# We tried this on cBioPortal's patient table with the expression of these nine genes. Add the
# study's other five (BAG1, BIRC5, GRB7, GSTM1 and MYBL2), and use the name that the expression
# file has in your download.
#
# ## The paper's tables and figures
#
# - **Table 1** lists antibodies, which is laboratory work. [Data](../reference/data.md) gives the
#   genes that stand in for them.
# - **Table 2**, the pseudocode: *Two loops* and *One outer fold by hand*.
# - **Table 3**, each variable alone: *One variable at a time*.
# - **Figure 1**, the three sets of variables: *Two loops*. Its tests, full against full and reduced
#   against reduced, are in *Is the difference real?*
# - **Figure 2**, low and high NPI, and the text's count of each NPI group: *Patients at low and at
#   high risk*, on the [Rotterdam](nested-cv-rotterdam.ipynb) and [twin](nested-cv-twin.ipynb)
#   pages.
# - **Figure 3**, node-negative and receptor-positive patients: *Subgroups*, on the same two pages.
# - **IHC against AQUA**, in the text: *Two ways to measure one protein*, for ER alone and with mRNA
#   in place of AQUA.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Rerun with `repeats` of 1, 4 and 16, and set the results beside the page's. No patient is added.
# What happens to the corrected intervals, and to the number of differences that each test finds?

# %% tags=["solution"]
counts = [count for count in (1, 4, 16) if count < repeats] + [repeats]
# A shorter run is the start of a longer one with the same seed.
every = pd.concat({count: found.comparisons(repeats=count) for count in counts}, names=["Repeats"])
width = (every["high"] - every["low"]).groupby("Repeats").mean()
significant = (every[["p", "p (Mann-Whitney)"]] < 0.05).groupby("Repeats").sum()
significant.columns = ["Found by the corrected test", "Found by Mann-Whitney"]
significant.assign(**{"Mean width of the corrected interval": width})

# %% tags=["solution", "hide-input"]
first, last = significant.iloc[0], significant.iloc[-1]
page.say(
    f"From one repeat to {repeats}, independent folds would shrink an interval to "
    f"{repeats**-0.5:.0%} of its width. The corrected intervals end at "
    f"{width.iloc[-1] / width.iloc[0]:.0%}, since the term for shared patients never shrinks. The "
    f"corrected test goes from {first.iloc[0]} differences to {last.iloc[0]}, and Mann-Whitney "
    f"from {first.iloc[1]} to {last.iloc[1]}. Any one p-value wanders while the repeats are few."
)

# %% [markdown] tags=["exercise"]
# Split the patients into two halves *at random* and choose a panel in each. How far do the panels
# agree? What does that mean for the study's different panels at low and high NPI?

# %% tags=["solution"]
candidates = patients.keep(variables)
half = deal(candidates, 2, "random halves")
random_halves = parisi.BySet(
    {f"Half {k + 1}": nested_cv(candidates.take(half == k), repeats=3, seed=seed) for k in (0, 1)}
)
random_halves

# %% tags=["solution", "hide-input"]
one, other = (set(result.model.variables) for result in random_halves.results.values())
page.say(
    f"The panels share {len(one & other)} of their {len(one | other)} variables. These halves come "
    "from one population, so any difference is chance. Different panels in two subgroups are no "
    "evidence of different biology unless they differ by more than this. The direct question needs "
    "a test of interaction."
)

# %% [markdown] tags=["exercise"]
# Shuffle the outcomes and compare two estimates of performance: the nested one, and the shortcut of
# picking the three best variables on *all* patients before cross-validating them. Which gives 0.5?

# %% tags=["solution"]
from survmark.resampling import noise_check


def nested(shuffled, seed):
    return nested_cv(shuffled, repeats=1, seed=seed).folds["reduced"].mean()


def shortcut(shuffled, seed):
    p = screen(shuffled.select(markers=shuffled.variables, clinical=()))["p"]
    best = shuffled.keep(list(p.nsmallest(3).index))
    return nested_cv(best, repeats=1, seed=seed).folds["full"].mean()


sample = candidates.take(generator(seed, "sample").permutation(len(patients))[:250])
honest, leaky = (noise_check(estimate, sample, seed=seed) for estimate in (nested, shortcut))

# %% tags=["solution", "hide-input"]
place = {True: "within three standard errors of 0.5", False: "further from 0.5 than chance allows"}
page.say(
    f"The nested estimate is {honest}, {place[honest.passed]}. The shortcut's is {leaky}, "
    f"{place[leaky.passed]}. Its test patients helped to pick the variables, and the more "
    "candidates there are, the more that flatters it."
)
page.record("on noise", {"nested": honest.mean, "shortcut": leaky.mean})
