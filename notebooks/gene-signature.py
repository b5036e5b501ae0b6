# %% [markdown]
# # A gene signature by swarm search
#
# Which patients will relapse, and can ten genes tell us? Ten is few enough to measure by qPCR in a
# hospital laboratory. Chacolla (2011), a master's thesis at the Tecnológico de Monterrey, looked
# for them among 22,277 probe sets in 1,574 patients from nine studies, with a particle swarm that
# tries millions of Cox models.
#
# By the end you will be able to run such a search, say how much of its fit is an illusion, and
# compare it fairly with simpler methods and with genes drawn at random.
#
# The text of the thesis that we could obtain stops before its results. We know those steps only
# from the titles of its figures and tables, and it does not give the swarm's rule for moving. Each
# part that we had to work out is labelled a **reconstruction**. Where GEO can be reached,
# `survmark run gene-signature -p cohort chacolla-geo --out DIR` runs the chapter on the thesis's
# own nine series; the [microarray chapter](microarray.ipynb) says how they are merged.
# That route has not been run against GEO itself.

# %%
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from survmark.assays.repeats import find_repeats
from survmark.cohort.conditions import subgroup
from survmark.datasets.bundled import load_cohort
from survmark.metrics.calibration import calibration_slope
from survmark.metrics.concordance import concordance_gain, harrell_c
from survmark.metrics.estimate import Z95
from survmark.model.finish import finish_cox
from survmark.publish.page import Page, text
from survmark.resampling.noise import NoiseCheck
from survmark.selection.panel import largest_panel, panel_coef, ranked_markers
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.swarm.search import swarm_coef, swarm_search
from survmark.studies.chacolla.figures import (
    concordance_dots,
    frequency_bars,
    risk_group_curves,
    train_test_boxes,
    yardstick_histograms,
)
from survmark.studies.chacolla.holdout import held_out_scores, hold_out, random_splits, study_splits
from survmark.studies.chacolla.random_sets import against_random
from survmark.studies.chacolla.signature import (
    assess,
    readable_assessment,
    selection_bias,
    signature_methods,
    sweep_scores,
)
from survmark.studies.chacolla.swarm_core import core_signature
from survmark.validation.paired import corrected_test

# %% tags=["parameters"]
# A bundled cohort's name, or the path of a table with one row a patient.
cohort: str = "chacolla-public"
from survmark.publish.shared import *

# Time at which to quote the saved model's absolute risks; by default, the median follow-up.
predict_at: PositiveFloat | None = None
# How to put the genes of different studies on one scale; null leaves them as they are.
adjust: Literal["standardise", "combat"] | None = "standardise"
# Genes in a model.
size: PositiveInt = 10
# Swarms in the main search, each of which gives one model.
models: PositiveInt = 1000
# Particles in a swarm.
particles: PositiveInt = 20
# Gene sets that each particle tries.
epochs: PositiveInt = 200
# What a swarm maximises: the partial likelihood, or the thesis's small deviance residuals.
fitness: Literal["likelihood", "residuals"] = "likelihood"
# Swarms at each setting of a sweep, and in the search that completes the core.
sweep_models: PositiveInt = 20
# Model sizes to sweep.
sizes: list[PositiveInt] = [2, 5, 10, 15, 20]
# Numbers of top-ranked genes to search among.
prefilters: list[PositiveInt] = [25, 50, 100, 200, 500, 1000, 2000, 5000]
# Genes in the core that is completed to a signature.
core_size: NonNegativeInt = 4
# Subgroups in which to assess the signature, such as {ER positive: [er == 1]}.
subgroups: dict[str, list[str]] = {}
# Random 50/50 splits over which methods are compared.
splits: PositiveInt = 10
# Most studies to leave out in turn, those with most events first.
left_out: NonNegativeInt = 10
# Swarms that a method may use on each of those splits.
split_models: PositiveInt = 10
# Random gene sets in the yardstick.
random_sets: PositiveInt = 1000
# A signature chosen on other patients, to set against random genes.
published_genes: list[str] = []
# A bundled cohort on which to try those genes; by default, this cohort.
published_cohort: str | None = None
# Shuffles of the outcome in the demonstration of selection bias; under 2 skips it.
permutations: NonNegativeInt = 20
# Which model of the training half to write to model.json.
saved_model: Literal["sign-average", "swarm", "ridge", "lasso"] = "sign-average"

# %% [markdown]
# ## Split the patients first
#
# Half of the patients are put away before anything is learnt, and they judge every model. Two
# things could still carry information across. Public series share patients, so each patient is kept
# once. And batch adjustment is itself learnt, so each study's scale comes from its training half.
# Every fit and every measure is stratified: patients are compared only with others of their study.

# %%
page = Page(globals())
patients = page.cohort(cohort, **page.keywords)
patients = patients.where(find_repeats(patients).first, "Each patient counted once")
halves = random_splits(patients, splits, seed=seed)
held = halves["Split 1"]
sides = hold_out(patients, held, adjust)
train, test = sides.train, sides.test  # adjusted, for searching
raw_train, raw_test = patients.take(~held), patients.take(held)  # a model adjusts for itself
parts = {name: subgroup(raw_test, name, conditions) for name, conditions in subgroups.items()}

# %%
flow = [*patients.flow, ("Training half", len(train)), ("Test half", len(test))]
page.table(
    "patient flow",
    pd.DataFrame(flow, columns=["Step", "Patients"]),
    caption=f"From the table to the two halves, which hold {train.event.sum():,} and "
    f"{test.event.sum():,} events.",
)
page.record("patients", {"train": len(train), "test": len(test)})
if gaps := np.isnan(patients.values).sum():
    page.warn(f"{gaps:,} missing values are filled with the training half's medians.")

# %% [markdown]
# ## One gene at a time
#
# The thesis starts with a Cox model for each gene alone. Among thousands of tests, hundreds reach
# $p < 0.05$ by luck. So read the $q$ value: the share of false discoveries to expect if you accept
# this gene and all those above it.

# %%
ranking = ranked_markers(train)
page.table(
    "top genes",
    ranking.head(20)
    .assign(hazard_ratio=np.exp(ranking["coef"]))[["hazard_ratio", "z", "p", "q"]]
    .rename(columns={"hazard_ratio": "Hazard ratio"})
    .rename_axis("Gene"),
    caption="The genes with the smallest $p$ in the training half, each fitted alone. A hazard "
    f"ratio is for one {'standard deviation' if adjust else 'unit'} of expression.",
)

# %%
events, asked = int(train.event.sum()), size
if ranking.empty:
    raise ValueError("No marker is left to search: each is constant, or is a clinical variable.")
largest = largest_panel(train, len(ranking))
size = min(size, largest)

# %%
page.say(
    f"Of {len(ranking):,} genes, {(ranking['p'] < 0.05).sum():,} have $p < 0.05$, where luck alone "
    f"would give about {0.05 * len(ranking):,.0f}; {(ranking['q'] < 0.05).sum():,} have $q < 0.05$."
)
page.record("genes with q below 0.05", (ranking["q"] < 0.05).sum())
if size < asked:
    page.warn(f"There are too few genes or events for models of {asked}, so these hold {size}.")
if events < 10 * size:
    page.warn(
        f"The training half has {events} events for {size} coefficients. That is few even for "
        "genes named in advance, so expect the searched models to overfit badly."
    )

# %% [markdown]
# ## The swarm
#
# The best genes alone are often near copies of each other, so the best *set* may be a different
# one. There are too many sets to try them all. A particle swarm tries a few thousand.
#
# Each particle is a set of genes, and its fitness is how well their Cox model fits the training
# half. It remembers its own best set, and knows the best that the swarm has found. In each epoch
# every slot of the particle takes a gene that it lacks from its own best (chance 0.2) or from the
# swarm's best (0.7), or takes any gene at random (0.03). A particle that has not changed swaps one
# gene at random. This rule is a **reconstruction**. After the last epoch the swarm's best set is
# one model.
#
# Every swarm ends somewhere different. The thesis therefore ran a thousand, and counted genes.

# %%
swarm = dict(particles=particles, epochs=epochs, fitness=fitness, seed=seed, n_jobs=n_jobs)
search = swarm_search(train, size=size, models=models, **swarm)
common = search.frequency.head(30)
planted = [] if patients.truth is None else patients.truth.index[patients.truth != 0]
main = sweep_scores({"main": search}, test)


def cox_model(genes):
    return finish_cox(train, panel_coef(train, genes), name="Swarm signature")


frequent = cox_model(search.most_frequent(size))

# %%
page.figure(
    "gene frequency",
    frequency_bars(common, planted),
    caption=f"The {len(common)} most frequent genes in {models:,} models of {size} genes, each "
    f"from a swarm of {particles} particles and {epochs} epochs, with fitness by "
    f"{fitness} (a reconstruction).",
    alt="Bars of the share of swarm models that hold each gene, falling from left to right.",
)
rank = pd.Series(range(1, len(ranking) + 1), ranking.index).reindex(common.index)
page.table(
    "most frequent genes",
    pd.DataFrame({"Share of models": common, "Rank alone": rank}).rename_axis("Gene"),
    caption="The same genes, beside their rank in the one-gene screen.",
    rows=10,
)
page.say(
    f"The models use {(search.frequency > 0).sum():,} different genes between them. Their "
    "concordance (C, the share of pairs of patients put in the right order; 0.5 is a coin toss) "
    f"averages {main['train'].mean():.3f} in the training half and **{main['test'].mean():.3f}** "
    f"in the test half. The fittest of them scores {main['train'].iloc[0]:.3f} and "
    f"{main['test'].iloc[0]:.3f}. A model refitted on the {size} most frequent genes scores "
    f"{harrell_c(raw_test.outcome, frequent.predict(raw_test)):.3f} in the test half."
)
if (fits := search.models["fits"].mean()) < len(ranking) / 2:
    page.say(
        f"One swarm fits about {fits:,.0f} different sets, mostly of genes that it already holds. "
        f"So it never meets most of the {len(ranking):,} genes, and even a strong gene is in few "
        "of the models. That is why a prefilter can help."
    )
if len(planted):
    page.say(
        f"Of the {len(planted)} genes with a planted effect, {common.index.isin(planted).sum()} "
        "are among the most frequent. Genes that are correlated with them can take their place."
    )
if unbounded := search.models["unbounded"].sum():
    page.warn(f"{unbounded:,} gene sets separated the events perfectly and were set aside.")
if search.constant:
    page.warn(f"{len(search.constant):,} genes do not vary in the training half and sat out.")
page.record("most frequent genes", common.head(10).index.tolist(), error=0)
page.record(
    "mean C of the swarms",
    main[["train", "test"]].mean(),
    error=main["test"].std(ddof=0) / models**0.5,
)

# %% [markdown]
# ### Does the swarm search well?
#
# Give a blind search the same number of gene sets, and compare the likelihood ratios of what each
# finds. The thesis measured fitness by the Cox model's residuals, which we read as the sum of
# squared deviance residuals. The likelihood asks nearly the same question and is faster, since a
# fit can stop as soon as it provably cannot win.


# %%
def sweep(**changes):
    return swarm_search(train, **{"size": size, "models": sweep_models, **swarm, **changes})


searchers = {
    "Swarm, by likelihood": sweep(fitness="likelihood"),
    "Swarm, by residuals (as published)": sweep(fitness="residuals"),
    "Random search": sweep(fitness="likelihood", particles=particles * epochs, epochs=1),
}

# %%
UNKNOWN = 1.0  # the standard error of a C from a single search
HEADINGS = {"likelihood_ratio": "Likelihood ratio", "train": "Training C", "test": "Test C"}


def summarise(name, scores, setting, caption):
    """Show and record the mean of each setting's models."""
    groups = scores.groupby("setting", sort=False)
    means = groups.mean().rename(columns=HEADINGS).rename_axis(setting)
    caption += f" Means of {sweep_models} searches at each setting."
    page.table(name, means.round({"Likelihood ratio": 0}), caption=caption)
    page.record(
        f"test C by {name}", means["Test C"], error=groups["test"].sem().fillna(UNKNOWN).max()
    )
    return means


by_searcher = summarise(
    "searcher",
    sweep_scores(searchers, test),
    "Search",
    f"Three ways to spend {particles * epochs:,} gene sets.",
)
swarmed, _, blind = (row for _, row in by_searcher.iterrows())
page.say(
    f"The swarm reaches {swarmed['Likelihood ratio'] / blind['Likelihood ratio']:.1f} times the "
    f"likelihood ratio of the blind search. That changes training C by "
    f"{swarmed['Training C'] - blind['Training C']:+.3f}, and test C by "
    f"{swarmed['Test C'] - blind['Test C']:+.3f}. Only the last of these helps a patient."
)

# %% [markdown]
# ### Bigger models overfit more
#
# Every extra gene is another chance to fit the training patients' luck. The distance between the
# two boxes at each size is the overfitting.

# %%
tried = sorted({min(count, largest) for count in sizes} or {size})
by_size = sweep_scores({count: sweep(size=count) for count in tried}, test)

# %%
page.figure(
    "model size",
    train_test_boxes(by_size, "Genes in the model"),
    caption=f"C of {sweep_models} swarms at each size; a reconstruction of the thesis's "
    "Figure 4.4.",
    alt="Box plots of training and test concordance for each size of model.",
)
optimism = (by_size["train"] - by_size["test"]).groupby(by_size["setting"])
gap, gap_error = optimism.mean(), optimism.sem().fillna(UNKNOWN)
page.say(
    f"Training C exceeds test C by {gap.iloc[0]:.3f} at size {tried[0]}, and by "
    f"{gap.iloc[-1]:.3f} at size {tried[-1]}."
)
page.record("overfitting by size", gap, error=gap_error)

# %% [markdown]
# ### Does the start matter?
#
# The thesis compared three sets of genes from which to start. We do not know which, so we try three
# natural ones. Particles may move to any gene afterwards.

# %%
few = min(max(30, size), len(ranking))
starts = {
    "Any gene": searchers["Swarm, by likelihood"] if fitness == "likelihood" else sweep(),
    f"The top {few} alone": sweep(start=ranking.index[:few]),
    f"The {few} most frequent": sweep(start=search.most_frequent(few)),
}
by_start = summarise(
    "starting set",
    sweep_scores(starts, test),
    "Start from",
    "A reconstruction of the thesis's Figure 4.5.",
)

# %% [markdown]
# ## From a thousand models to one signature
#
# The thesis then searched within eight sizes of data, drew a core of four genes from the results,
# and searched again for six to complete it. In our **reconstruction** the sizes are numbers of
# top-ranked genes, the core is the genes that those searches choose most often, and the rest are
# those that most often join the core. The test half has no say in any of it.

# %%
built = core_signature(
    train, prefilters, size=size, core_size=core_size, models=sweep_models, **swarm
)
signature = cox_model(built.markers)

# %%
by_pool = sweep_scores(built.prefiltered, test)
page.figure(
    "prefilter",
    train_test_boxes(by_pool, "Top-ranked genes searched"),
    caption=f"C of {sweep_models} swarms within each prefilter; a reconstruction of the thesis's "
    "Table 4.3. A small pool leaves the search less room to fit noise, but may shut out a gene "
    "that matters only beside others.",
    alt="Box plots of training and test concordance for each size of prefilter.",
)
terms = pd.DataFrame({"Coefficient": signature.coef, "Hazard ratio": np.exp(signature.coef)})
role = dict.fromkeys(built.markers, "completion") | dict.fromkeys(built.core, "core")
variable = [term if term in role else term.rsplit("[", 1)[0] for term in terms.index]
terms.insert(0, "Role", [role.get(name, "clinical") for name in variable])
if len(planted):
    terms["Planted coefficient"] = patients.truth.reindex(terms.index).fillna(0)
page.table(
    "signature",
    terms.rename_axis("Term"),
    caption="The signature, fitted to the training half; a reconstruction of the thesis's Table "
    "4.4. The search favours genes whose effects luck has enlarged, so the coefficients are too "
    "big, and ordinary intervals and $p$ values would mislead.",
)
page.record("signature", built.markers, error=0)

# %% [markdown]
# ## How well does it sort patients?
#
# A patient's *prognostic index* is the sum of each gene's expression times its coefficient.
# Patients above the median are called high risk. That median is the *training* half's: a new
# patient arrives alone, and her group cannot depend on who else is tested.
#
# The thesis's figures assess the signature on all its patients, half of whom chose it. The table
# shows that row, as published, but only the test half is evidence.

# %%
overall = {"Training half": raw_train, "Test half": raw_test}
results = assess(signature, {**overall, "All (as published)": patients})


# %%
def c_error(table):
    return (table["c_high"] - table["c_low"]) / (2 * Z95)


def show_assessment(name, table, sets, caption):
    """Show an assessment as a table and as Kaplan-Meier curves."""
    page.table(name, readable_assessment(table), caption=caption)
    page.figure(
        name,
        risk_group_curves(signature, sets),
        caption="Kaplan-Meier curves of the two risk groups, with 95% bands. Unlike the table, a "
        "curve pools any studies in it.",
        alt=f"Survival curves of the low-risk and high-risk groups in: {', '.join(sets)}.",
    )
    page.record(f"C, {name}", table["c_index"].dropna(), error=c_error(table).dropna())


show_assessment(
    "training and test",
    results,
    overall,
    "The signature's C, the hazard ratio of its high-risk group, and the log-rank test.",
)
tested = results.loc["Test half"]
slope = calibration_slope(test.outcome, signature.predict(raw_test))
page.say(
    f"From the training half to the test half, C goes from {results['c_index'].iloc[0]:.3f} to "
    f"**{tested['c_index']:.3f}**. The calibration slope there is {slope:.2f}: at 1 the "
    "coefficients would be the right size for new patients, and at 0 they would mean nothing."
)

# %% [markdown]
# ### In each study and subgroup
#
# A signature that works should work everywhere it will be used. The thesis compared patients who
# were and were not treated before surgery. These parts of the test half are small, so look at the
# width of each interval before its centre.

# %%
studies = {name: raw_test.take(mask) for name, mask in study_splits(raw_test, 12).items()}
by_study, by_subgroup = assess(signature, studies), assess(signature, parts)

# %%
if studies:
    show_assessment("studies", by_study, studies, "The test half, study by study.")
if parts:
    show_assessment("subgroups", by_subgroup, parts, "The test half, by subgroup.")
if not (studies or parts):
    page.say("There is one study, and no `subgroups` were named.")

# %% [markdown]
# ### Dropping two genes
#
# The thesis took only eight of its ten genes on to qPCR, and compared the two models. We drop the
# two that joined last, refit, and compare on the same test patients.


# %%
def gain_over(other):
    scores = (model.predict(raw_test) for model in (signature, other))
    return concordance_gain(test.outcome, *scores)


shorter = built.markers[: max(1, size - 2)]
shortened = {size: signature, len(shorter): cox_model(shorter)}
lost = gain_over(shortened[len(shorter)])

# %%
lengths = [assess(model, {f"{n} genes": raw_test}) for n, model in shortened.items()]
page.table(
    "shorter signature",
    readable_assessment(pd.concat(lengths), "Signature"),
    caption="The test half under both models; a reconstruction of the thesis's Table 4.17.",
)
page.say(f"The dropped genes are worth {lost:+.3f} in C.")

# %% [markdown]
# ## Simpler methods on the same splits
#
# One split is one throw of the dice. So each method now starts again from raw data on several, the
# first being the split above. Then whole studies are left out in turn, which is closer to use in
# another hospital. A left-out study is rescaled from its own expression, never its outcomes.
#
# - The **best swarm**, the genes **most frequent in swarms** and the **completed core** are the
#   three stages above, with fewer swarms.
# - **Top genes, refitted** is a Cox model on the head of the one-gene screen.
# - The **sign average** takes the same genes and fits no weights: it adds those that raise the
#   hazard and subtracts those that lower it. The sum's one coefficient is fitted to scores from
#   genes chosen without the patient
#   ([Tibshirani and Efron 2002](https://doi.org/10.2202/1544-6115.1000)).
# - The **lasso** penalises the coefficients' absolute values, which sets most to zero
#   ([Simon et al. 2011](https://doi.org/10.18637/jss.v039.i05)).
# - **Ridge** penalises their squares and keeps every gene. Both choose their penalty by
#   cross-validation inside the training patients.

# %%
light = dict(size=size, models=split_models, particles=particles, epochs=epochs)
methods = signature_methods(prefilters, core_size=core_size, **light)
designs = {"Random halves": halves, "One study left out": study_splits(patients, left_out)}
scores = {
    name: held_out_scores(patients, methods, masks, adjust=adjust, seed=seed, n_jobs=n_jobs)
    for name, masks in designs.items()
    if masks
}

# %%
held_out = {
    name: rows.pivot(index="split", columns="method", values="test")[list(methods)]
    for name, rows in scores.items()
}
page.figure(
    "methods",
    concordance_dots(held_out, "Held-out concordance (C)"),
    caption=f"A dot is one split, and a bar is the mean. The swarm methods use {split_models} "
    "swarms on each split, with the likelihood as fitness; the completed core uses "
    f"{max(1, split_models // 3)} in each of its searches.",
    alt="Held-out concordance of eight methods, with a dot for each split.",
)
on_halves = scores["Random halves"].groupby("method", sort=False)
summary = pd.DataFrame(
    {
        "Genes": on_halves["markers"].median().round(),
        "Training C": on_halves["train"].mean(),
        **{f"Test C, {name.lower()} ({len(c)})": c.mean() for name, c in held_out.items()},
    }
).loc[list(methods)]
page.table(
    "methods",
    summary.rename_axis("Method"),
    caption="Mean C over the number of splits in brackets. The splits share patients, so a "
    "difference of 0.01 or 0.02 may be luck. Studies with the most events are left out first.",
)
mean_c = pd.concat(held_out.values()).mean()
page.say(
    f"Over all these splits the highest mean test C is that of **{mean_c.idxmax().lower()}**, "
    f"{mean_c.max():.3f}. The thesis's route, the completed core, reaches "
    f"{mean_c['Completed core']:.3f}, and random genes {mean_c['Random genes']:.3f}."
)
for name, table in held_out.items():
    page.record(f"test C, {name.lower()}", table.mean(), error=c_error(tested) / len(table) ** 0.5)

# %% [markdown]
# ### Would any genes do?
#
# In breast cancer so many genes follow proliferation that most random signatures are associated
# with outcome ([Venet et al. 2011](https://doi.org/10.1371/journal.pcbi.1002240)). Beating a coin
# toss therefore says little about the genes chosen. The yardstick is random sets of the same size,
# fitted and tested in the same way.

# %%
yardsticks = {
    "This signature": against_random(built.markers, [(train, test)], sets=random_sets, seed=seed)
}
if published_genes:
    other = load_cohort(published_cohort) if published_cohort else patients
    fifths = random_splits(other, 20, parts=5, seed=seed).values()
    pairs = (hold_out(other, mask, adjust) for mask in fifths)
    yardsticks[f"Published genes, {other.name}"] = against_random(
        published_genes, ((pair.train, pair.test) for pair in pairs), sets=random_sets, seed=seed
    )

# %%
page.figure(
    "random genes",
    yardstick_histograms(yardsticks),
    caption=f"Held-out C of {random_sets:,} random gene sets, against a signature's.",
    alt="Histogram of the concordance of random gene sets, with a line at the signature's.",
)
ours, *theirs = yardsticks.values()
page.say(
    f"The median random set scores {ours.random.median():.3f} in the test half, and "
    f"**{ours.share_as_good:.1%}** of them do at least as well as the signature."
)
for published in theirs:
    page.say(
        f"The published genes are {text(', '.join(published_genes))}. Refitted to four fifths of "
        f"{text(other.name)} and tested on the rest, 20 times over, they score "
        f"{published.signature:.3f}; **{published.share_as_good:.0%}** of random sets do as well. "
        f"With {other.event.sum():,} events, this tests the choice of genes and not their "
        "published weights."
    )
    page.record("C of the published genes", published.signature)
page.record(
    "median C of random genes",
    ours.random.median(),
    error=ours.random.std(ddof=0) / random_sets**0.5,
)

# %% [markdown]
# ## A signature from pure noise
#
# Shuffle the outcomes within each study, so that no gene predicts anything and the true C is 0.5.
# Then run one swarm, in three ways. The second is the trap: its coefficients are fitted on one half
# and tested on the other, so it looks like validation. But the test patients helped to choose the
# genes ([Ambroise and McLachlan 2002](https://doi.org/10.1073/pnas.102102699)).

# %%
one_swarm = partial(swarm_coef, **{**light, "models": 1})
if permutations > 1:
    noise = selection_bias(
        patients, one_swarm, permutations=permutations, adjust=adjust, seed=seed, n_jobs=n_jobs
    )

# %%
if permutations > 1:
    page.figure(
        "selection bias",
        concordance_dots({"": noise}, "Reported concordance (C)"),
        caption=f"What each procedure reports on {permutations} shuffles of the outcome. The "
        "dashed line is the truth.",
        alt="Concordance on shuffled outcomes for two leaky procedures and the honest one.",
    )
    apparent, leaky, honest = (NoiseCheck(noise[name].to_numpy()) for name in noise)
    page.say(
        f"Scored on the patients who chose it, noise reaches {apparent.mean:.3f}. Splitting "
        f"afterwards gives **{leaky.mean:.3f}**. Splitting first gives {honest}, which is "
        f"{'within' if honest.passed else 'more than'} three standard errors "
        f"{'of' if honest.passed else 'from'} 0.5."
    )
    page.record("C on noise", noise.mean(), error=noise.sem())
else:
    page.warn("This demonstration is skipped, because `permutations` is under 2.")

# %% [markdown]
# ## The saved model
#
# `model.json` holds one model of the training half with each study's scale, ready for
# `survmark predict` and the [qPCR chapter](qpcr.ipynb). The `saved_model` parameter says which. It
# is fixed in advance, since picking the winner on the test half would make its C optimistic. The
# default is the sign average: a panel as small as the swarm's, with far less room to overfit.

# %%
final = signature
if saved_model != "swarm":
    chosen = saved_model.replace("-", " ").capitalize()
    final = finish_cox(train, methods[chosen](train, seed), name=chosen)
page.model(final)

# %%
final_result = assess(final, {final.name: raw_test})
page.table(
    "saved model",
    readable_assessment(final_result, "Saved model"),
    caption="The model in `model.json`, on the test half.",
)
page.table(
    "saved coefficients",
    final.coef.sort_values(key=abs, ascending=False, kind="stable")
    .rename("Coefficient")
    .rename_axis("Term"),
    caption="Its coefficients, largest first.",
    rows=12,
)
horizon = predict_at or float(f"{np.median(patients.time):.1g}")
risk = final.absolute_risk(raw_test, horizon).groupby(final.risk_group(raw_test), observed=True)
chances = [f"{value:.0%} in the {name}-risk group" for name, value in risk.mean().dropna().items()]
when = f"{horizon:g} {text(patients.time_unit)}" if patients.time_unit else f"time {horizon:g}"
if chances:
    page.say(
        f"Ignoring competing causes, its predicted chance of the event by {when} averages "
        f"{' and '.join(chances)}. The [validation chapter](validate.ipynb) checks such "
        "predictions."
    )
else:
    page.warn(f"No absolute risk is given by {when}, which is beyond the training follow-up.")
page.record(
    "test C of the saved model",
    final_result["c_index"].iloc[0],
    error=c_error(final_result.iloc[0]),
)

# %% [markdown]
# ## Published against found
#
# We have none of the thesis's results, so its claims are taken from its methods and the titles of
# its figures. These are other patients and a reconstructed search: this tests the method, and is no
# replication.


# %%
def verdict(supported, refuted):
    return "holds" if supported else "does not hold" if refuted else "unclear"


growth, margin = gap.iloc[-1] - gap.iloc[0], 2 * np.hypot(gap_error.iloc[0], gap_error.iloc[-1])
page.claim(
    "overfitting",
    claim="Overfitting grows with the size of the model",
    published="Figure 4.4",
    found=f"Training less test C: {gap.iloc[0]:.2f} at size {tried[0]}, {gap.iloc[-1]:.2f} at "
    f"{tried[-1]}",
    verdict=verdict(growth > margin, growth < -margin) if len(tried) > 1 else "not testable",
)
page.claim(
    "separates",
    claim="The signature separates patients at high and low risk",
    published="Figure 4.12, on all patients",
    found=f"Test hazard ratio {tested['hazard_ratio']:.2f} ({tested['low']:.2f} to "
    f"{tested['high']:.2f})",
    verdict=verdict(tested["low"] > 1, tested["high"] < 1),
)
ratios = [
    f"{text(name)} {ratio:.2f}" for name, ratio in by_subgroup["hazard_ratio"].dropna().items()
]
page.claim(
    "subgroups",
    claim="It does so whatever the clinical profile",
    published="Figures 4.13 and 4.14, by treatment before surgery",
    found=f"Test hazard ratios: {'; '.join(ratios)}" if ratios else "No subgroups to compare",
    verdict=verdict((by_subgroup["low"] > 1).all(), (by_subgroup["high"] < 1).any())
    if ratios
    else "not testable",
)
page.claim(
    "shorter",
    claim="Two genes can be dropped at little cost (here, under 0.02 in C)",
    published="Table 4.17; eight genes went on to qPCR",
    found=f"Cost {lost:+.3f}",
    verdict=verdict(lost.high < 0.02, lost.low > 0.02) if size > 2 else "not testable",
)
on_each = held_out["Random halves"]
if splits >= 5:
    differences = on_each["Completed core"] - on_each["Top genes, refitted"]
    gain = corrected_test(differences, held.mean())
    found = f"{gain.mean:+.3f} (95% CI {gain.low:+.3f} to {gain.high:+.3f}) over {splits} splits"
else:
    gain = gain_over(cox_model(ranking.index[:size]))
    found = f"{gain:+.3f} on one split"
page.claim(
    "beats ranking",
    claim="Searching for sets predicts better than ranking genes one at a time",
    published="The premise of its search",
    found=f"Gain in test C {found}",
    verdict=verdict(gain.low > 0, gain.high < 0),
)
page.claim(
    "published genes",
    claim="The published genes predict better than random genes",
    published="Implied by its choice; not tested there",
    found=f"{theirs[0].share_as_good:.0%} of random sets do as well on {text(other.name)}"
    if theirs
    else "No published genes were tried",
    verdict=verdict(theirs[0].share_as_good < 0.05, theirs[0].share_as_good > 0.5)
    if theirs
    else "not testable",
)
page.claims()

# %% [markdown]
# ## What to do differently today
#
# - **Report held-out patients only**, and let them touch nothing: not the batch adjustment, the
#   screen, the search or the cut.
# - **Start with ridge if the aim is to predict.** Where many correlated genes each carry a little
#   of the signal, averaging them beats choosing among them. Where a few genes carry it all, expect
#   the lasso to win. The [comparison chapter](compare.ipynb) finds out which on your cohort.
# - **For a small panel, try the sign average first.** A stronger search buys training fit much
#   faster than it buys accuracy.
# - **Show the random-gene yardstick** before reading biology into a list of genes.
# - **Keep the clinical variables in the model** (the `clinical` parameter). A signature is useful
#   for what it adds to them.
# - **Repeat the split, and leave studies out.** A single half is a noisy judge.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Stop early.** Rerun the search with `epochs` set to 5, 25 and 200. What happens to training
# C, and to test C? Why does stopping early act like a penalty?

# %% tags=["solution"]
by_epochs = sweep_scores({count: sweep(epochs=count, models=5) for count in (5, 25, 200)}, test)
page.table(
    "epochs",
    by_epochs.groupby("setting")
    .mean()
    .round({"likelihood_ratio": 0})
    .rename(columns=HEADINGS)
    .rename_axis("Epochs"),
    caption="Means of five swarms.",
)

# %% [markdown] tags=["solution"]
# Training C climbs with every step, and test C moves much less. The first improvements are large,
# and the likeliest to be real. Later ones are the best of ever more tries at fitting the same
# patients' luck. Fewer epochs mean fewer tries, which limits overfitting as a penalty would.

# %% [markdown] tags=["exercise"]
# **Another half.** Search the *test* half instead, with a few swarms. How many of its ten most
# frequent genes are among the training half's? What does that say about naming "the" genes of
# relapse?

# %% tags=["solution"]
mirror = swarm_search(test, size=size, models=sweep_models, **swarm)
shared = set(mirror.most_frequent(10)) & set(search.most_frequent(10))
page.say(f"Genes in both lists: {text(', '.join(sorted(shared))) or 'none'}.")

# %% [markdown] tags=["solution"]
# A high frequency shows that swarms agree about *these* patients, and every swarm sees the same
# luck. Stability across patients is another thing, and needs resampling of patients. Two lists with
# no gene in common can still predict equally well, because correlated genes stand in for each
# other.

# %% [markdown] tags=["exercise"]
# **How many genes should be averaged?** Fit the sign average with 1, 10 and 100 genes. Why does
# it not collapse with 100, as a Cox model with 100 free coefficients would?

# %% tags=["solution"]
panels = {
    count: finish_cox(train, sign_average_coef(train, seed, size=count)) for count in (1, 10, 100)
}
by_count = {count: harrell_c(test.outcome, model.predict(test)) for count, model in panels.items()}
page.table(
    "sign average size",
    pd.Series(by_count, name="Test C").rename_axis("Genes"),
    caption="The sign average at three sizes.",
)

# %% [markdown] tags=["solution"]
# Each gene adds only a sign to be learnt, and the noise of the genes averages out. Weak genes
# dilute the score, but none can be given a large wrong weight. Ridge works for much the same
# reason.

# %% [markdown] tags=["exercise"]
# **Spot the leak.** A colleague ranks genes on all patients, keeps the top 100, splits the
# patients, and runs the swarm on the training half alone. Is the test C honest? Check it on
# shuffled outcomes.

# %% tags=["solution"]
shuffled = patients.permuted(np.random.default_rng(seed))
kept = ranked_markers(hold_out(shuffled, np.zeros(len(held), bool), adjust).train).index[:100]
leak = hold_out(shuffled.select(markers=kept.tolist()), held, adjust)
leaked = finish_cox(leak.train, one_swarm(leak.train))
page.say(f"Test C on noise: {harrell_c(leak.test.outcome, leaked.predict(leak.test)):.3f}.")

# %% [markdown] tags=["solution"]
# No. The hundred genes were kept partly for their luck in the test patients, and any model built
# from them inherits it. A prefilter is part of the search, so it belongs after the split.
