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
# Our copy of the thesis stops at page 37, before its results. We infer those steps from the titles
# of its figures and tables, and the pages that we have do not give the swarm's rule for moving.
# Each part that we had to work out is labelled a **reconstruction**. Where GEO can be reached,
# `survmark run gene-signature -p cohort chacolla-geo --out DIR` runs the chapter on the thesis's
# own nine series; the [microarray chapter](microarray.ipynb) says how they are merged. That route
# has not been run against GEO itself.

# %%
from functools import cache, partial
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from survmark import cross_validate, fit_cox, load_cohort, metrics, selection, swarm_search
from survmark.assays import find_repeats
from survmark.plots import spread_chart
from survmark.publish import Page, text
from survmark.resampling import NoiseCheck, generator
from survmark.studies import chacolla, group_risks
from survmark.validation import corrected_test

# %% tags=["parameters"]
# A bundled cohort's name, or the path of a table with one row a patient.
cohort: str = "chacolla-public"
from survmark.publish.shared import *

# The test patients, as in ["set == validation"]. By default they are a random half.
test_rows: list[str] = []
# How to put the genes of different batches on one scale; null leaves them as they are.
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
# Which model of the training set to write to model.json.
saved_model: Literal["sign-average", "swarm", "ridge", "lasso"] = "sign-average"

# %% [markdown]
# ## Split the patients first
#
# The test patients are put away before anything is learnt, and they judge every model. Two things
# could still carry information across. Public series share patients, so each patient is kept once.
# And batch adjustment is itself learnt, so each batch's scale comes from its training patients.
# Where there are strata, every fit and measure compares a patient only with others of her own.
# As in the thesis, a gene enters every model as a straight line, so give expression on a log scale.

# %%
page = Page(globals())
patients = page.cohort(cohort, **page.keywords)
if not (first := find_repeats(patients).first).all():
    patients = patients.where(first, "Each patient counted once")
halves = chacolla.random_splits(patients, splits, seed=seed)
held = halves[0]
if test_rows:
    held = patients.row_labels.isin(patients.subgroup("Test set", test_rows).row_labels)
split = chacolla.Holdout(patients, held, adjust)
train, test = split.train, split.test  # adjusted, for searching
raw_test = split.raw["Test set"]  # a model adjusts for itself

# %% tags=["hide-input"]
page.patients(patients)
page.say(
    f"The training set has {len(train):,} patients and {train.event.sum():,} events. The test set, "
    + (f"those with {text(' and '.join(test_rows))}," if test_rows else "a random half,")
    + f" has {len(test):,} and {test.event.sum():,}."
)
page.record("patients", {"train": len(train), "test": len(test)})
adjusted = bool(adjust and patients.batch)
if split.new_batches:
    page.say(
        "A batch with no training patient is put on the training scale from its own expression. "
        "Its outcomes are not read."
    )
if gaps := np.isnan(patients.values).sum():
    page.warn(f"{gaps:,} missing values are filled with the training set's medians.")

# %% [markdown]
# ## One gene at a time
#
# The thesis starts with a Cox model for each gene alone. One test in twenty reaches $p < 0.05$ by
# luck. So read the $q$ value: the share of false discoveries to expect if you accept this gene and
# all those above it.

# %%
ranking = selection.ranked_markers(train)
if ranking.empty:
    raise ValueError("No marker is left to search: each is constant, or is a clinical variable.")
largest = selection.largest_panel(train, len(ranking))  # at most one gene for every two events
asked, size = size, min(size, largest)

# %% tags=["hide-input"]
top = ranking.head(20).assign(**{"Hazard ratio": np.exp(ranking["coef"])})
page.table(
    "top genes",
    top[["Hazard ratio", "z", "p", "q"]].rename_axis("Gene"),
    caption="The genes with the smallest $p$ in the training set, each fitted alone. A hazard "
    f"ratio is for one {'standard deviation' if adjusted else 'unit'} of expression.",
)
page.say(
    f"Of {len(ranking):,} genes, {(ranking['p'] < 0.05).sum():,} have $p < 0.05$, where luck alone "
    f"would give about {0.05 * len(ranking):,.0f}. The number with $q < 0.05$ is "
    f"{(ranking['q'] < 0.05).sum():,}."
)
page.record("genes with q below 0.05", (ranking["q"] < 0.05).sum())
if size < asked:
    page.warn(f"There are too few genes or events for models of {asked}, so these hold {size}.")
if train.event.sum() < 10 * size:
    page.warn(
        f"The training set has {train.event.sum()} events for {size} coefficients. That is few "
        "even for genes named in advance, so expect the searched models to overfit badly."
    )

# %% [markdown]
# ## The swarm
#
# The best genes alone are often near copies of each other, so the best *set* may be a different
# one. There are too many sets to try them all, and a particle swarm tries only some.
#
# Each particle is a set of genes, and its fitness is how well their Cox model fits the training
# patients. It remembers its own best set, and knows the best that the swarm has found: the leader.
# In each epoch every slot takes a gene that the particle lacks from its own best (chance 0.2) or
# from the leader (0.7), or takes any gene at random (0.03). A particle that has not changed swaps
# one gene at random. This rule for one step is our **reconstruction**.

# %%
pool = [gene for gene in train.markers if gene in ranking.index]
rng = generator(seed, "swarm", 0)


def new_gene(genes):
    while (gene := pool[int(rng.random() * len(pool))]) in genes:
        pass
    return gene


def step(before, own_best, leader):
    genes = list(before)
    for slot in range(len(genes)):
        draw = rng.random()
        if draw < 0.9:  # take a gene that it lacks from its own best (0.2) or the leader (0.7)
            lacking = [gene for gene in (own_best if draw < 0.2 else leader) if gene not in genes]
            for count, gene in enumerate(lacking, start=1):
                if count == 1 or rng.random() < 1 / count:  # each is equally likely to stay
                    genes[slot] = gene
        elif draw < 0.93:  # or any gene at all
            genes[slot] = new_gene(genes)
    if set(genes) == set(before):  # a particle may not stand still
        slot = int(rng.random() * len(genes))
        genes[slot] = new_gene(genes)
    return genes


# %% [markdown]
# A swarm repeats that step, and its last leader is one model. We run a tiny one in plain Python,
# beside the compiled search that the rest of the chapter uses, on the same random numbers.


# %%
def fit_of(genes):
    return fit_cox(train.select(markers=sorted(genes)), strict=False).loglik


few = min(3, size, len(pool) - 1)
flock = [[] for _ in range(5)]
for genes in flock:
    genes.extend(new_gene(genes) for _ in range(few))
best = list(flock)
if few:
    leader = max(best, key=fit_of)
    for _ in range(9):
        flock = [step(genes, own, leader) for genes, own in zip(flock, best, strict=True)]
        best = [max(own, genes, key=fit_of) for own, genes in zip(best, flock, strict=True)]
        leader = max(leader, *best, key=fit_of)
    fast = swarm_search(
        train, size=few, models=1, particles=5, epochs=10, prefilter=pool, seed=seed
    )

# %% tags=["hide-input"]
if few:
    theirs = fast.models.iloc[0]
    same = set(leader) == set(theirs["markers"]) and np.isclose(fit_of(leader), theirs["fitness"])
    page.record("the plain swarm agrees", bool(same))
    page.say(
        f"The plain swarm ends on {text(', '.join(sorted(leader)))}, with a log-likelihood of "
        f"{fit_of(leader):.4f}. The compiled search ends on "
        f"{'the same genes' if same else text(', '.join(sorted(theirs['markers'])))}, with "
        f"{theirs['fitness']:.4f}."
    )

# %% [markdown]
# Swarms end in different places. To judge by the title of its Table 4.2, the thesis therefore ran a
# thousand, and counted genes.

# %%
swarm = dict(particles=particles, epochs=epochs, fitness=fitness, seed=seed, n_jobs=n_jobs)
search = swarm_search(train, size=size, models=models, **swarm)
main = chacolla.Sweep({"main": search}, test, "Search").groups.get_group("main")
frequent = split.model(search.most_frequent(size))

# %% tags=["hide-input"]
common = search.frequency[search.frequency > 0].head(30)
planted = [] if patients.truth is None else patients.truth.index[patients.truth != 0]
page.figure(
    "gene frequency",
    chacolla.frequency_bars(common, planted),
    caption=f"The {len(common)} most frequent genes in {models:,} models of {size} genes, each "
    f"from a swarm of {particles} particles and {epochs} epochs, with fitness by "
    f"{fitness} (a reconstruction).",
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
    f"averages {main['train'].mean():.3f} in the training set and **{main['test'].mean():.3f}** "
    f"in the test set. The fittest of them scores {main['train'].iloc[0]:.3f} and "
    f"{main['test'].iloc[0]:.3f}. A model refitted on the {size} most frequent genes scores "
    f"{split.test_c(frequent):.3f} in the test set."
)
if (fits := search.models["fits"].mean()) < len(ranking) / 2:
    page.say(
        f"One swarm fits about {fits:,.0f} different sets, mostly of genes that it already holds. "
        f"So it never meets most of the {len(ranking):,} genes, and can miss even a strong one."
    )
if len(planted):
    page.say(
        f"Of the {len(planted)} genes with a planted effect, {common.index.isin(planted).sum()} "
        "are among the most frequent. Genes that are correlated with them can take their place."
    )
if unbounded := search.models["unbounded"].sum():
    page.warn(f"{unbounded:,} gene sets separated the events perfectly and were set aside.")
if search.constant:
    page.warn(f"{len(search.constant):,} genes do not vary in the training set and sat out.")
page.record("most frequent genes", common.head(10).index.tolist())
page.record("mean C of the swarms", main[["train", "test"]].mean(), error=main["test"].sem(ddof=0))

# %% [markdown]
# ### Does the swarm search well?
#
# Give a blind search the same number of gene sets, and compare the likelihood ratios of what each
# finds. The thesis measured fitness by the Cox model's residuals, which we read as the sum of
# squared deviance residuals. The likelihood asks nearly the same question and is faster, since a
# fit can stop as soon as it provably cannot win.

# %%
remembered = cache(partial(swarm_search, train))  # several sweeps pass through one setting


def sweep(**changes):
    return remembered(**{"size": size, "models": sweep_models, **swarm, **changes})


searchers = {
    "Swarm, by likelihood": sweep(fitness="likelihood"),
    "Swarm, by residuals (our reading of the thesis)": sweep(fitness="residuals"),
    "Random search": sweep(fitness="likelihood", particles=particles * epochs, epochs=1),
}


# %% tags=["hide-input"]
def show_means(name, searches, setting, caption):
    found = chacolla.Sweep(searches, test, setting)
    means, count = found.table(), found.groups.size().max()
    page.table(name, means, caption=f"{caption} Means of {count} searches at each setting.")
    page.record(f"test C by {name}", means["Test C"], error=found.groups["test"].sem(ddof=0))
    return means


caption = f"Three ways to spend {particles * epochs:,} gene sets."
swarmed, _, blind = show_means("searcher", searchers, "Search", caption).to_numpy()
page.say(
    f"The swarm reaches {swarmed[0] / blind[0]:.1f} times the likelihood ratio of the blind "
    f"search. That changes training C by {swarmed[1] - blind[1]:+.3f}, and test C by "
    f"{swarmed[2] - blind[2]:+.3f}. Only a gain in the last of these helps a patient."
)

# %% [markdown]
# ### Do bigger models overfit more?
#
# Every extra gene is another chance to fit the training patients' luck. The distance between the
# two boxes at each size is the overfitting.

# %%
tried = sorted({min(count, largest) for count in sizes} or {size})
by_size = chacolla.Sweep({n: sweep(size=n) for n in tried}, test, "Genes in the model")
optimism = by_size.groups["optimism"]

# %% tags=["hide-input"]
page.figure(
    "model size",
    by_size.plot(),
    caption=f"C of {sweep_models} swarms at each size; a reconstruction of the thesis's "
    "Figure 4.4.",
)
gap = optimism.mean()
page.say(
    f"Training C less test C is {gap.iloc[0]:.3f} at size {tried[0]}, and "
    f"{gap.iloc[-1]:.3f} at size {tried[-1]}."
)
page.record("overfitting by size", gap, error=optimism.sem(ddof=0))

# %% [markdown]
# ### Does the start matter?
#
# The title of Figure 4.5 speaks of three sets of data from which to start, and does not say which.
# We take them to be sets of genes, and try three natural ones. Particles may move to any gene
# afterwards.

# %%
count = min(max(30, size), len(ranking))
starts = {
    "Any gene": sweep(),
    f"The top {count} alone": sweep(start=tuple(ranking.index[:count])),
    f"The {count} most frequent": sweep(start=tuple(search.most_frequent(count))),
}

# %% tags=["hide-input"]
_ = show_means("starting set", starts, "Start from", "A reconstruction of the thesis's Figure 4.5.")

# %% [markdown]
# ## From many models to one signature
#
# The titles of Figures 4.6 to 4.11 suggest that the thesis searched within eight "sizes of data",
# drew a core of four genes from the results, and searched again for six to complete it. In our
# **reconstruction** the sizes are numbers of top-ranked genes, the core is the genes that those
# searches choose most often, and the rest are those that most often join the core. The test set has
# no say in any of it.

# %%
built = chacolla.core_signature(
    train, prefilters, size=size, core_size=core_size, models=sweep_models, **swarm
)
signature = split.model(built.markers)

# %% tags=["hide-input"]
page.figure(
    "prefilter",
    chacolla.Sweep(built.prefiltered, test, "Top-ranked genes searched").plot(),
    caption=f"C of {sweep_models} swarms within each prefilter; a reconstruction of the thesis's "
    "Table 4.3. A small pool leaves the search less room to fit noise, but may shut out a gene "
    "that matters only beside others.",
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
    caption="The signature, fitted to the training set; a reconstruction of the thesis's Table "
    "4.4. A search favours genes whose effects luck has enlarged, so ordinary intervals and $p$ "
    "values would mislead.",
)
page.record("signature", built.markers)

# %% [markdown]
# ## How well does it sort patients?
#
# A patient's *prognostic index* is the sum of each gene's expression times its coefficient.
# Patients above the median are called high risk. That median is the *training* set's: a new
# patient arrives alone, and her group cannot depend on who else is tested.
#
# The thesis's methods compare training and test patients, but the title of Figure 4.12 assesses the
# signature "in whole data". We infer that this includes the half who chose it. The table shows such
# a row, but only the test set is evidence.

# %%
assessed = chacolla.Assessment(signature, split.raw | {"All patients": patients})
slope = metrics.calibration_slope(test.outcome, signature.predict(raw_test))


# %% tags=["hide-input"]
def show_assessment(name, assessment, caption, *drawn):
    page.table(name, assessment.table(), caption=caption)
    page.figure(
        name,
        assessment.plot(*drawn),
        caption="The two risk groups over time, with 95% bands."
        + " Unlike the table, a curve pools any strata in it." * bool(patients.strata),
    )
    page.record(f"C, {name}", assessment.results["c_index"].dropna())


caption = "The signature's C, the hazard ratio of its high-risk group, and the log-rank test."
show_assessment("training and test", assessed, caption, *split.raw)
training_c, test_c, _ = assessed.results["c_index"]
page.say(
    f"From the training set to the test set, C goes from {training_c:.3f} to "
    f"**{test_c:.3f}**. The calibration slope there is {slope:.2f}: at 1 the "
    "coefficients would be the right size for new patients, and at 0 they would mean nothing."
)
page.record("calibration slope", slope.value)
if patients.clinical:
    page.warn(
        "Every model here also holds the clinical variables, so its C and its risk groups are not "
        "the genes' alone. The [marker chapter](marker.ipynb) tests what genes add to them."
    )

# %% [markdown]
# ### The core alone
#
# Before completing it, the thesis assessed its four genes as a model of their own (Figure 4.10). We
# refit our core in the same way, and ask what the other genes add in the same test patients.

# %%
if built.core:
    core = chacolla.Assessment(split.model(built.core), split.raw)
    completion = split.gain(signature, core.model)

# %% tags=["hide-input"]
if built.core:
    caption = f"The core of {len(built.core)}; a reconstruction of the thesis's Figure 4.10."
    show_assessment("core", core, caption)
    page.say(
        f"Completing the core changes training C by {training_c - core.results.iloc[0, 0]:+.3f}, "
        f"and test C by {completion:+.3f}."
    )
    page.record("gain in test C from completing the core", completion.value)
else:
    page.say("This signature has no core.")

# %% [markdown]
# ### In each study and subgroup
#
# A signature that works should work everywhere it will be used. The titles of Figures 4.13 and 4.14
# set patients who were treated before surgery apart from those who were not. Parts of a test set
# are small, so look at the width of each interval before its centre.

# %%
studies = {name: raw_test.take(mask) for name, mask in chacolla.study_splits(raw_test, 12).items()}
parts = {name: raw_test.subgroup(name, conditions) for name, conditions in subgroups.items()}
by_study, by_subgroup = (chacolla.Assessment(signature, sets) for sets in (studies, parts))

# %% tags=["hide-input"]
if studies:
    show_assessment("studies", by_study, "The test set, by stratum.")
if parts:
    show_assessment("subgroups", by_subgroup, "The test set, by subgroup.")
if not (studies or parts):
    page.say("The test set is one study, and no `subgroups` were named.")

# %% [markdown]
# ### Dropping two genes
#
# The thesis lists standard curves for only eight of its ten genes, and a table that compares models
# of ten and of eight. We drop the two that joined last, refit, and compare on the same test
# patients.

# %%
shorter = split.model(built.markers[: max(1, size - 2)])
lost = split.gain(signature, shorter)

# %% tags=["hide-input"]
lengths = {size: signature, max(1, size - 2): shorter}
page.table(
    "shorter signature",
    pd.concat(
        chacolla.Assessment(model, {f"{n} genes": raw_test}).table("Signature")
        for n, model in lengths.items()
    ),
    caption="The test set under both models; a reconstruction of the thesis's Table 4.17.",
)
page.say(f"The dropped genes are worth {lost:+.3f} in C.")

# %% [markdown]
# ## Simpler methods on the same splits
#
# One split is one throw of the dice. So each method now starts again from raw data on random
# halves. Then any strata are left out in turn, which is closer to use in another hospital. A batch
# that is left out whole is rescaled from its own expression, never its outcomes.
#
# - The **best swarm**, the genes **most frequent in swarms** and the **completed core** are the
#   three stages above.
# - **Top genes, refitted** is a Cox model on the head of the one-gene screen.
# - The **sign average** takes the same genes and fits no weights: it adds those that raise the
#   hazard and subtracts those that lower it. The sum's one coefficient is fitted to scores from
#   genes chosen without the patient
#   ([Tibshirani and Efron 2002](https://doi.org/10.2202/1544-6115.1000)).
# - The **lasso** penalises the coefficients' absolute values, which sets most to zero
#   ([Simon et al. 2011](https://doi.org/10.18637/jss.v039.i05)).
# - **Ridge** penalises their squares and keeps every gene. Both choose their penalty within the
#   training patients.

# %%
light = dict(size=size, models=split_models, particles=particles, epochs=epochs)
methods = chacolla.signature_methods(split.learners, prefilters, core_size=core_size, **light)
left = chacolla.study_splits(patients, left_out)
race = cross_validate(patients, methods, test=[*halves, *left.values()], seed=seed, n_jobs=n_jobs)
scores = chacolla.c_by_split(race)

# %% tags=["hide-input"]
held_out = {"Random halves": scores[:splits]} | (
    {"One study left out": scores[splits:]} if left else {}
)
page.figure(
    "methods",
    spread_chart(held_out, "Held-out concordance (C)", ("Chance", 0.5)),
    caption=f"A dot is one split, and a diamond is the mean. The swarm methods use {split_models} "
    "swarms on each split, with the likelihood as fitness; the completed core uses "
    f"{max(1, split_models // 3)} in each of its searches.",
)
summary = pd.DataFrame(
    {
        "Genes": [round(np.median([len(panel) for panel in own])) for own in race.panels],
        **{f"Test C, {name.lower()} ({len(c)})": c.mean() for name, c in held_out.items()},
    }
)
page.table(
    "methods",
    summary.rename_axis("Method"),
    caption="The median number of genes, and mean C over the number of splits in brackets. The "
    "splits share patients, so a small difference may be luck.",
)
mean_c = scores.mean()
page.say(
    f"Over all these splits the highest mean test C is that of **{mean_c.idxmax().lower()}**, "
    f"{mean_c.max():.3f}. Our reconstruction of the thesis's route, the completed core, reaches "
    f"{mean_c['Completed core']:.3f}, and random genes {mean_c['Random genes']:.3f}."
)
for name, table in held_out.items():
    page.record(f"test C, {name.lower()}", table.mean())

# %% [markdown]
# ### Would any genes do?
#
# Many genes rise and fall together. In breast cancer so many follow proliferation that most random
# signatures are associated with outcome
# ([Venet et al. 2011](https://doi.org/10.1371/journal.pcbi.1002240)). Beating a coin toss therefore
# says little about the genes chosen. The yardstick is random sets of the same size, fitted and
# tested in the same way.

# %%
ours = chacolla.against_random(built.markers, [(train, test)], sets=random_sets, seed=seed)
yardsticks = {"This signature": ours}
if published_genes:
    other = load_cohort(published_cohort) if published_cohort else patients
    fifths = chacolla.random_splits(other, 20, parts=5, seed=seed)
    pairs = ((h.train, h.test) for h in (chacolla.Holdout(other, f, adjust) for f in fifths))
    published = chacolla.against_random(published_genes, pairs, sets=random_sets, seed=seed)
    yardsticks[f"Published genes, {other.name}"] = published

# %% tags=["hide-input"]
page.figure(
    "random genes",
    chacolla.yardstick_histograms(yardsticks),
    caption=f"Held-out C of {random_sets:,} random gene sets, against a signature's.",
)
page.say(
    f"The median random set scores {ours.random.median():.3f} in the test set, and "
    f"**{ours.share_as_good:.1%}** of them do at least as well as the signature."
)
if published_genes:
    page.say(
        f"The published genes are {text(', '.join(published_genes))}. Refitted to four fifths of "
        f"{text(other.name)} and tested on the rest, 20 times over, they score "
        f"{published.signature:.3f}; **{published.share_as_good:.0%}** of random sets do as well. "
        f"This tests the choice of genes, on {other.event.sum():,} events, and not their "
        "published weights."
    )
    page.record("C of the published genes", published.signature)
page.record("median C of random genes", ours.random.median())

# %% [markdown]
# ## A signature from pure noise
#
# Shuffle the outcomes within any strata, so that no gene predicts anything and the true C is 0.5.
# Then run one swarm, in three ways. The second is the trap: its coefficients are fitted on some
# patients and tested on the others, so it looks like validation. But the test patients helped to
# choose the genes ([Ambroise and McLachlan 2002](https://doi.org/10.1073/pnas.102102699)).

# %%
one_swarm = partial(selection.swarm_coef, **{**light, "models": 1})
if permutations > 1:
    shuffles = dict(permutations=permutations, seed=seed, n_jobs=n_jobs)
    noise = chacolla.selection_bias(split, one_swarm, **shuffles)

# %% tags=["hide-input"]
if permutations > 1:
    page.figure(
        "selection bias",
        spread_chart({"": noise}, "Reported concordance (C)", ("Truth", 0.5)),
        caption=f"What each procedure reports on {permutations} shuffles of the outcome.",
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
# `model.json` holds one model of the training set, with any batches' scales, ready for
# `survmark predict` and the [qPCR chapter](qpcr.ipynb). The `saved_model` parameter says which. It
# is fixed in advance, since picking the winner on the test set would make its C optimistic. The
# default is the sign average: a panel as small as the swarm's, with far less room to overfit.

# %%
final = signature
for method in methods:
    if method.name == saved_model.replace("-", " ").capitalize():
        final = split.model(method.selector(train, seed), method.name)
page.model(final)

# %% tags=["hide-input"]
saved = chacolla.Assessment(final, {final.name: raw_test})
page.table("saved model", saved.table("Saved model"), caption="`model.json`, on the test set.")
page.table(
    "saved coefficients",
    final.coef.sort_values(key=abs, ascending=False, kind="stable")
    .rename("Coefficient")
    .rename_axis("Term"),
    caption="Its coefficients, largest first.",
    rows=12,
)
risks = text(group_risks(final, raw_test, predict_at or train.outcome.usual_horizon()))
page.say(f"{risks} The [validation chapter](validate.ipynb) checks absolute risks.")
page.record("test C of the saved model", saved.results["c_index"].iloc[0])

# %% [markdown]
# ## Published against found
#
# Our copy holds none of the thesis's results, so we infer its claims from its methods and the
# titles of its figures. The search is reconstructed: this tests the method, and is no replication.

# %% tags=["hide-input"]
separation = dict(at_least=1, measure="Test hazard ratio", spec=".2f")
growth = metrics.Estimate.normal(
    gap.iloc[-1] - gap.iloc[0], np.hypot(*optimism.sem().iloc[[0, -1]])
)
page.claim(
    "overfitting",
    claim="Overfitting grows with the size of the model",
    published="Stated in the title of Figure 4.4",
    found=growth if len(tried) > 1 else None,
    at_least=0,
    measure=f"Rise in training less test C from {tried[0]} to {tried[-1]} genes",
    note="The interval is over searches of one split" if len(tried) > 1 else "One size was tried",
)
page.claim(
    "core separates",
    claim="The core alone separates patients at high and low risk",
    published="Inferred from the title of Figure 4.10",
    found=core.ratio("Test set") if built.core else None,
    note="" if built.core else "The signature has no core",
    **separation,
)
page.claim(
    "separates",
    claim="The signature separates patients at high and low risk",
    published="Inferred from the title of Figure 4.12",
    found=assessed.ratio("Test set"),
    **separation,
)
ratios = by_subgroup.results[["hazard_ratio", "low", "high"]].dropna()
weakest = ratios.sort_values("high" if (ratios["high"] < 1).any() else "low").head(1)
page.claim(
    "subgroups",
    claim="The signature separates patients whatever their clinical profile",
    published="Its aim (page 22); Figures 4.13 and 4.14",
    found=tuple(weakest.iloc[0]) if len(ratios) else None,
    note=f"{text(weakest.index[0])}, the least convincing of {len(ratios)} subgroups"
    if len(ratios)
    else "No subgroup was named, or none has enough events",
    **separation,
)
page.claim(
    "shorter",
    claim="Two genes can be dropped at little cost",
    published="Inferred from the title of Table 4.17",
    found=lost if size > 2 else None,
    at_most=0.02,
    measure="Loss of test C",
    note="" if size > 2 else "The signature has no two genes to spare",
)
if splits >= 5:
    over = corrected_test((scores["Completed core"] - scores["Top genes, refitted"])[:splits], 0.5)
    gain = (over.mean, over.low, over.high)
else:
    gain = split.gain(signature, split.model(ranking.index[:size]))
page.claim(
    "beats ranking",
    claim="Searching for sets predicts better than ranking genes one at a time",
    published="The premise of its search (page 28)",
    found=gain,
    at_least=0,
    measure="Gain in test C",
    note=f"Over {splits} random halves" if splits >= 5 else "On one split",
)
page.claim(
    "published genes",
    claim="The published genes predict better than random genes",
    published="Implied by their choice",
    found=tuple((published.signature - published.random).quantile([0.5, 0.025, 0.975]))
    if published_genes
    else None,
    at_least=0,
    measure="Gain in test C",
    note=f"On {text(other.name)}; the interval spans the random sets"
    if published_genes
    else "No published genes were tried",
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
# ## The thesis's tables and figures
#
# Those of chapter 4 are beyond our copy, so each is rebuilt from its title, with no number to check
# against. The rest are in the [microarray](microarray.ipynb) and [qPCR](qpcr.ipynb) chapters.
#
# - **Figures 2.1, 2.2, 2.4, 2.5.** Classifiers, arrays, events and censoring. Background drawings,
#   with no data.
# - **Figures 3.1, 3.11.** The study's flow, and its split into halves. See *Split the patients
#   first*.
# - **Figure 3.6.** The home page of Biom@tec, its software. No data. We do not have the software.
# - **Figures 3.7, 3.8; Table 4.1.** A Cox model for each gene; the top 20. See *One gene at a
#   time*.
# - **Figure 3.9; Table 4.2.** The swarm; the 30 most frequent genes. See *The swarm*.
# - **Figure 4.4.** Overfitting by size of model. See *Do bigger models overfit more?*.
# - **Figure 4.5.** Three starting sets. See *Does the start matter?*.
# - **Figures 4.6 to 4.9, 4.11; Table 4.3.** Eight sizes of data, a core of four, and six more. See
#   *From many models to one signature*. The titles do not say how its two parts of four sizes were
#   compared, so we pool them.
# - **Table 4.4.** The ten genes and their functions. Our own signature, without functions. The
#   thesis's genes, known from its primers (Table 3.8), can be given as `published_genes`.
# - **Figure 4.10.** Assessment of the four genes. See *The core alone*.
# - **Figures 3.10, 4.12; Table 4.5.** Risk groups; assessment of the ten. See *How well does it
#   sort patients?*.
# - **Figures 4.13, 4.14.** With and without treatment before surgery. See *In each study and
#   subgroup*. Of the bundled cohorts only the simulated twin records this.
# - **Figure 4.26; Table 4.17.** Eight genes against ten. See *Dropping two genes*, as a table.

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Stop early.** Rerun the search with `epochs` set to 5, 25 and 200. What happens to training
# C, and to test C? Why does stopping early act like a penalty?

# %% tags=["solution"]
stopped = {count: sweep(epochs=count, models=5) for count in (5, 25, 200)}
by_epochs = show_means("epochs", stopped, "Epochs", "Stopping early.")
change = by_epochs.iloc[-1] - by_epochs.iloc[0]
page.say(
    f"From 5 epochs to 200, training C changes by {change['Training C']:+.3f} and test C by "
    f"{change['Test C']:+.3f}."
)

# %% [markdown] tags=["solution"]
# More epochs can only improve the fit to the training patients. The first improvements are the
# likeliest to be real. Later ones are the best of ever more tries at fitting the same patients'
# luck. Fewer epochs mean fewer tries, which limits overfitting as a penalty would.

# %% [markdown] tags=["exercise"]
# **Other patients.** Search the *test* set instead, with a few swarms. How many of its ten most
# frequent genes are among the training set's? What does that say about naming "the" genes of a
# disease?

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
# **How many genes should be averaged?** Fit the sign average with 1, 10 and 100 genes. Why can it
# bear 100, where a Cox model with 100 free coefficients would need a thousand events?

# %% tags=["solution"]
averages = {n: selection.sign_average_coef(train, seed, size=n) for n in (1, 10, 100)}
by_count = {count: split.test_c(split.model(coef)) for count, coef in averages.items()}
pd.Series(by_count, name="Test C").rename_axis("Genes")

# %% [markdown] tags=["solution"]
# Each gene adds only a sign to be learnt, and the noise of the genes averages out. Weak genes
# dilute the score, but none can be given a large wrong weight. Ridge works for much the same
# reason.

# %% [markdown] tags=["exercise"]
# **Spot the leak.** A colleague ranks genes on all patients, keeps the top 100, splits the
# patients, and runs the swarm on the training set alone. Is the test C honest? Check it on
# shuffled outcomes.

# %% tags=["solution"]
leaked = []
for shuffle in range(5):
    shuffled = split.everyone.as_recorded().permuted(generator(seed, "leak", shuffle))
    kept = shuffled.select(markers=selection.ranked_markers(shuffled).index[:100].tolist())
    late = chacolla.Holdout(kept, held, adjust=None)
    leaked.append(late.test_c(late.model(one_swarm(late.train))))
page.say(f"On five shuffles, where the truth is 0.5, test C averages {np.mean(leaked):.3f}.")

# %% [markdown] tags=["solution"]
# No. Genes that survive such a screen were kept partly for their luck in the test patients, and any
# model built from them inherits it. A prefilter is part of the search, so it belongs after the
# split.
