# %% [markdown]
# # From microarrays to one cohort
#
# No single hospital follows enough patients to choose ten genes from 22,000. Chacolla (2011)
# therefore pooled nine public breast cancer series, 1,574 arrays in all, before searching them
# for a signature of recurrence. Pooling buys sample size, and brings two problems: arrays from
# different laboratories differ more than tumours do, and public series share patients.
#
# In this chapter you will turn scanned arrays into expression, merge series, find repeated
# patients, and remove batch effects in a way that a model can carry to new patients. The
# [next chapter](gene-signature.ipynb) searches the result.

# %%
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from survmark import Cohort, assays, load_cohort, screen
from survmark.model import BatchRescale, prepared
from survmark.publish import Page
from survmark.resampling import balanced_folds, generator
from survmark.studies import chacolla
from survmark.studies.chacolla import array_figures as plots

# %% tags=["parameters"]
# A bundled cohort, a table, or a recipe of GEO series; chacolla-geo is the thesis's nine.
cohort: str = "chacolla-public"
from survmark.publish.shared import *

# A folder of CEL files to process, in place of the simulated chip.
cel_folder: str | None = None
# The chip's CDF file, if it is not in that folder.
cdf: str | None = None
# The batch adjustment to draw and to screen with. The table compares both.
method: Literal["standardise", "combat"] = "standardise"

# %%
page = Page(globals())

# %% [markdown]
# ## From a scan to expression
#
# An Affymetrix chip is a grid of cells, each holding one short probe. A **CEL file** records how
# brightly every cell shone, and the chip's **CDF file** says which cells, usually eleven
# scattered over the grid, make up the *probe set* of each transcript. Three steps lead from one
# to the other.
#
# 1. **Background.** MAS5 cuts the chip into 16 zones and takes the mean $b$ and SD $s$ of the
#    dimmest 2% of each. A cell's own $b$ and $s$ average the zones' with weights
#    $1/(d^2 + 100)$, where $d$ is the distance to the zone's centre. Its intensity $I$ becomes
#    $\max(I - b,\ s/2)$.
# 2. **Quantile normalisation** ([Bolstad et al.
# 2003](https://doi.org/10.1093/bioinformatics/19.2.185)). Each array's $k$-th brightest probe is
# given the mean of all the arrays' $k$-th brightest.
# 3. **Summary.** A probe set's value is Tukey's biweight of its probes' log2 intensities: a mean
#    that ignores a probe under a speck of dust.

# %%
with TemporaryDirectory() as scratch:
    truth = None if cel_folder else chacolla.simulate_arrays(scratch, seed=seed)
    arrays = assays.process_arrays(
        cel_folder or scratch, cdf if cel_folder else None, n_jobs=n_jobs
    )

# %% tags=["hide-input"]
count, probe_sets = arrays.expression.shape
if truth is None:
    for path in filter(None, (cel_folder, cdf)):
        page.input(path)
    page.say(
        f"The folder holds {count:,} arrays of {probe_sets:,} probe sets. Their expression is in "
        "`tables/expression.csv`, which any chapter takes as its `marker_file`."
    )
else:
    agreement = arrays.expression.corrwith(truth).median()
    page.record("chip_agreement", agreement)
    page.say(
        f"**These {count} arrays are simulated**, with {probe_sets} probe sets each, and written "
        "as real CEL files. Across them, a probe set's estimate has a median correlation of "
        f"{agreement:.2f} with its true expression. To process your own, set `cel_folder`."
    )

# %% tags=["hide-input"]
page.figure(
    "chip",
    plots.chip(arrays),
    caption="The first array. The background varies smoothly over the chip; bright cells do not "
    "disturb it, since only the dimmest are used.",
)
page.figure(
    "probe-densities",
    plots.probe_densities(arrays),
    caption="Probe intensities, a curve per array. Removing the background spreads out the dim "
    "probes. After quantile normalisation the curves coincide by construction.",
)
page.table(
    "expression",
    arrays.expression.T.rename_axis("probe set"),
    caption="Expression (log2).",
    digits=2,
    rows=5,
)

# %% [markdown]
# ## Series from GEO
#
# The Gene Expression Omnibus also serves each series as a **series matrix**: the submitter's own
# processed values, under a header of patients' characteristics. The header has a trap. Its cells
# are `key: value` pairs, and when one sample lacks a characteristic, its later ones move up a
# line. Here is an invented matrix whose second patient has no grade:

# %%
lines = [
    ["!Series_geo_accession", "GSE1"],
    ["!Sample_geo_accession", "GSM1", "GSM2", "GSM3"],
    ["!Sample_characteristics_ch1", "grade: 3", "years: 1.5", "grade: 1"],
    ["!Sample_characteristics_ch1", "years: 4.2", "relapse: 1", "years: 9.0"],
    ["!Sample_characteristics_ch1", "relapse: 1", "", "relapse: 0"],
    ["!series_matrix_table_begin"],
    ["ID_REF", "GSM1", "GSM2", "GSM3"],
    ["1007_s_at", "10.2", "9.7", "10.9"],
    ["!series_matrix_table_end"],
]
with TemporaryDirectory() as scratch:
    path = Path(scratch, "GSE1_series_matrix.txt")
    path.write_text("\n".join("\t".join(line) for line in lines))
    samples = assays.read_series_matrix(path).samples

# %% tags=["hide-input"]
page.table(
    "characteristics",
    samples.fillna("not given"),
    caption="An invented series' characteristics, matched by key. Read line by line, the second "
    "patient would have had grade 1.5 and one year of follow-up.",
)
page.say(
    "Where GEO can be reached, `survmark run microarray -p cohort chacolla-geo --out DIR` "
    "downloads the thesis's nine series and reruns this chapter on them, and the same parameter "
    "does so for `gene-signature`. Series matrices only approximate the thesis, which processed "
    "the CEL files itself. **That path has been tested against a local server, and has not been "
    "run against GEO itself.**"
)

# %% [markdown]
# ## Merging
#
# Series can be stacked only on the features that all of them measured, on one scale and with one
# unit of time. `merge_series` takes logs of any series that is still linear, converts times, and
# stops if follow-up suggests that one study counted months and another years. Each study is a
# *batch*, with its own scale. It is also a *stratum*, with its own baseline hazard, because studies
# differ in whom they enrolled and in what they counted as an event.

# %%
patients = as_read = page.cohort(cohort, **page.keywords)
studies = assays.batches_of(patients)
if cohort == "chacolla-public" and not page.keywords:
    # The bundled cohort is the result of this merge.
    series = assays.merge_series({study: load_cohort(study) for study in studies}).series
else:
    merged = assays.merge_series({study: patients.take(rows) for study, rows in studies.items()})
    patients, series = merged.cohort, merged.series

# %% tags=["hide-input"]
page.patients(as_read)
page.table(
    "series",
    series,
    caption=f"The series. The analysis uses {len(patients.markers):,} features common to all.",
    digits=1,
)
page.record("features", len(patients.markers))
if patients.name == "chacolla-public":
    page.say(
        "These stand in for the thesis's nine series. They come from three different platforms, "
        "where the thesis had two versions of one chip, so they differ more than its series did."
    )
if len(studies) == 1:
    page.warn("There is one study, so nothing to compare it with. Name a column as `batch`.")

# %% [markdown]
# ## Repeated patients
#
# Tumour banks lend the same tissue to several studies, and the copies rarely keep one name
# ([Waldron et al. 2016](https://doi.org/10.1093/jnci/djw146)). If one copy lands in the training
# set and the other in the test set, a model is rewarded for remembering her. So we look for repeats
# before any split, by id and by expression. Matching on survival time alone would be easier, but
# would let the outcome decide who is analysed.
#
# Tumours of one subtype resemble each other, so no fixed correlation marks a repeat. What marks
# one is a partner far closer than the *rest* of its neighbours.

# %%
repeats = assays.find_repeats(patients)

# %% tags=["hide-input"]
extra = int((~repeats.first).sum())
between = int((repeats.pairs["first_study"] != repeats.pairs["second_study"]).sum())
page.record("repeated_arrays", extra)
if repeats.nearest is not None:
    page.figure(
        "repeats",
        plots.repeats(repeats),
        caption="A point per array, after standardising genes within each study. Repeats stand "
        "above the cloud: one array is very like them, and the others are not.",
    )
else:
    page.warn("Profiles need more markers or arrays, so only ids and exact copies were matched.")
if extra:
    page.table(
        "repeats",
        repeats.pairs.rename(columns=lambda name: name.replace("_", " ")),
        caption="Suspected repeats.",
        digits=2,
        rows=10,
    )
    page.say(
        f"Of {len(patients):,} arrays, {extra} may repeat another; {between} of the "
        f"{len(repeats.pairs)} pairs span two studies. A match by expression alone is a suspicion: "
        "it may be one tumour hybridised twice, or two arrays with the same artefact. Keeping a "
        "pair on one side of a split costs almost nothing, so suspicion is enough."
    )
else:
    page.say("No array appears to repeat another.")

# %% [markdown]
# ## Batch effects
#
# The thesis quantile-normalised its arrays. That gives every array the same
# *distribution*, but leaves alone which genes are high in it, and each platform and laboratory
# has its own favourites. Removing those takes a correction for each gene in each study:
#
# $$z = \frac{x - \text{centre}_{\text{study, gene}}}{\text{scale}_{\text{study, gene}}}.$$
#
# *Standardising* uses the study's own mean and SD. *ComBat*
# ([Johnson et al. 2007](https://doi.org/10.1093/biostatistics/kxj037)) shrinks these towards
# those of the study's other genes, which steadies them when the study is small. Our copy of the
# thesis stops at page 37, and the title of its Figure 4.3 speaks only of an "adjustment". We do not
# know which it used, so both are reconstructions.

# %%
names = {"standardise": "Standardised", "combat": "ComBat"}
stages = {"As merged": patients, "Quantile normalised": assays.normalise_cohort(patients)}
structures = {stage: chacolla.expression_structure(arrays) for stage, arrays in stages.items()}
others = [way for way in names if way != method and len(patients.markers) >= 3]
for way in [*others, method]:  # The chosen one is last, and is kept.
    adjusted = prepared(patients, [BatchRescale.learn(patients, way)])
    structures[names[way]] = chacolla.expression_structure(adjusted)
stages[names[method]] = adjusted
comparison = pd.DataFrame({stage: own.shares for stage, own in structures.items()}).T

# %% tags=["hide-input"]
page.figure(
    "densities",
    plots.densities(stages),
    caption="A curve per array, for up to 15 arrays of each study. Matching curves prove nothing: "
    "quantile normalisation makes them match whatever the arrays hold.",
)
page.figure(
    "components",
    plots.components({stage: structures[stage] for stage in stages}),
    caption=f"{len(structures['As merged'].study):,} arrays on their first two principal "
    "components, each with its share of the variance. Where the colours separate, the largest "
    "differences are between studies.",
)

# %% [markdown]
# The thesis looked at the same question with a dendrogram and a heatmap. Read the strip between
# them: long runs of one colour are arrays clustering by where they were made.

# %% tags=["hide-input"]
for name, stage in (("before", "Quantile normalised"), ("after", names[method])):
    page.figure(
        f"clusters-{name}",
        plots.clusters(stages[stage], structures[stage]),
        caption=f"{stage}: Ward clustering of the arrays on all genes. The heatmap shows a sample "
        "of the genes.",
    )

# %% tags=["hide-input"]
chance = (structures["As merged"].study.value_counts(normalize=True) ** 2).sum()
page.table(
    "structure",
    100 * comparison.rename_axis("stage"),
    caption="How much of the structure is the study, in per cent. Were the studies fully mixed, "
    f"about {chance:.0%} of arrays "
    "would have their nearest neighbour in their own.",
    digits=1,
)
share = comparison["PC1 explained by study"]
page.record("pc1_explained_by_study", share.round(4))

# %% [markdown]
# Centring each study removes its share of the first component by construction, so a low figure
# there proves little. Nearest neighbours are the harder test: a study also has its own
# batches within it, and its own correlations between genes, which no centre or scale removes.
# Both methods assume, too, that the studies enrolled the same mix of patients. If one took only
# aggressive tumours, real biology is removed with the batch.
#
# ## What an unadjusted batch does to a screen
#
# If one study's patients fare worse, every gene that reads high in that study looks prognostic.
# To see how much, shuffle the outcomes *within* each study. No gene can then predict anything,
# and yet the studies keep their own survival curves.

# %%
complete = np.array(patients.variables)[~np.isnan(patients.values).any(axis=1)]
complete = [gene for gene in complete.tolist() if gene not in patients.clinical]
bare = pd.DataFrame({"time": patients.time, "event": patients.event})
normalised = stages["Quantile normalised"].select(complete, ()).values
pooled = Cohort(bare, time="time", event="event", markers=()).with_markers(complete, normalised)
screens = {
    "Quantile normalised, studies pooled": pooled,
    f"{names[method]}, stratified by study": adjusted.select(complete, ()),
}
outcomes = {
    "real outcomes": patients,
    "shuffled within study": patients.permuted(generator(seed, "shuffle")),
}
hits = {
    outcome: {
        name: int((screen(each.with_outcome(y.time, y.event))["p"] < 0.01).sum())
        for name, each in screens.items()
    }
    for outcome, y in outcomes.items()
    if complete
}

# %% tags=["hide-input"]
if len(complete) < len(patients.markers):
    page.warn(f"The screen uses only the {len(complete):,} numeric markers that have no gaps.")
if hits:
    page.table(
        "screen",
        pd.DataFrame(hits).rename_axis("analysis"),
        caption=f"Genes with p < 0.01 in a Cox model of their own. Chance alone gives about "
        f"{len(complete) / 100:,.0f} on average, though one shuffle can be far from that.",
    )
    page.record("screen_hits", pd.DataFrame(hits).to_numpy().ravel().tolist())

# %% [markdown]
# ## Learning the adjustment on training patients
#
# The figures above used every array, which is fine for looking. A model must not: centres and
# scales are estimates like any other, so they are learnt on the training patients and frozen.
# A test patient from a known study is then adjusted by herself. Repeated patients go to one side
# together.

# %%
half = balanced_folds(patients.event, patients.stratum, 2, generator(seed), groups=repeats.groups)
training, test = patients.take(half == 0), patients.take(half == 1)
large_enough = min(map(len, studies.values())) >= 6
if large_enough:
    frozen = BatchRescale.learn(training, method)
    left_over = chacolla.expression_structure(prepared(test, [frozen])).components["study"].iloc[0]

# %% tags=["hide-input"]
if large_enough:
    page.record("pc1_explained_by_study_in_test", left_over)
    page.say(
        f"With centres and scales from {len(training):,} training arrays, study explains "
        f"{left_over:.1%} of the first component of the {len(test):,} test arrays."
    )
else:
    page.warn("A study is too small to halve, so this step is skipped.")

# %% [markdown]
# A study that training never saw has no centres, and a model refuses it. `calibrated_to` is the one
# explicit step that reads new patients: it learns their study's centres and scales from expression
# alone and changes nothing else. That is how the [qPCR chapter](qpcr.ipynb) moves a signature to
# another assay.
#
# ## Published against found

# %% tags=["hide-input"]
seen = structures["Quantile normalised"]
alike = binomtest(round(seen.same_study * len(seen.study)), len(seen.study))
page.claim(
    "adjustment",
    claim="After quantile normalisation alone, arrays still cluster by study",
    published="Inferred from the titles of Figures 4.2 and 4.3",
    found=(seen.same_study, *alike.proportion_ci(method="wilson")) if len(studies) > 1 else None,
    at_least=chance,
    measure="Nearest array from the same study:",
    spec=".0%",
    note="The bar is chance" if len(studies) > 1 else "There is one study",
)
own_series = cohort == "chacolla-geo"
page.claim(
    "distinct_patients",
    claim="Each array of the merged series is a different patient",
    published="1,574 patients (Table 3.1)",
    found=between if own_series else None,
    at_most=0,
    measure="Pairs of arrays that span two series:",
    spec=".0f",
    note="" if own_series else "This needs the thesis's own nine series: `-p cohort chacolla-geo`",
)
page.claims()

# %% [markdown]
# ## What to do differently today
#
# - **Look for repeats before splitting**, by expression as well as by id.
# - **Adjust each gene within each study, and stratify as well.** Adjustment repairs the
#   measurements; stratification allows for the studies' different patients and endpoints.
# - **Learn the adjustment inside the split**, and never give it the outcome as a covariate.
# - **Validate by leaving out a whole study**, since that is what a new hospital will be.
#
# ## The thesis's tables and figures
#
# Those of chapter 4 are beyond our copy, so each is rebuilt from its title. The rest are in the
# [signature](gene-signature.ipynb) and [qPCR](qpcr.ipynb) chapters.
#
# - **Table 2.1; Figure 2.3.** Public databases, and a drawing of a meta-analysis. They hold no
#   data.
# - **Table 3.1.** The nine series and their sizes. See *Merging*, with `chacolla-geo`. That recipe
#   leaves out arrays with no recorded outcome, so its counts are lower.
# - **Tables 3.2 to 3.4.** Nodes, receptor status and treatment in each series. Not reproduced: they
#   describe the thesis's own patients, and no step but the split by treatment before surgery reads
#   them.
# - **Figures 3.2, 3.3, 4.1.** Background correction and normalisation. See *From a scan to
#   expression*.
# - **Figures 3.4, 3.5, 4.2, 4.3.** Dendrograms and heatmaps, before and after adjustment. See
#   *Batch effects*.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# Quantile-normalise by hand two arrays of three genes, $(2, 4, 9)$ and $(8, 1, 6)$. What do the
# arrays now share, and what do they still not?

# %% [markdown] tags=["solution"]
# Sorted, they are $(2, 4, 9)$ and $(1, 6, 8)$, with means $(1.5, 5, 8.5)$. Each gene takes the
# mean of its rank. The arrays share their values, but the first gene is still lowest in one and
# highest in the other. If that is a quirk of the platform, it survives.

# %% tags=["solution"]
assays.quantile_normalise(np.array([[2.0, 8], [4, 1], [9, 6]])).T

# %% [markdown] tags=["exercise"]
# Rerun the chapter with `-p method combat`. Why does so little change? Then compare the two
# methods when each study has only four training patients.

# %% tags=["solution"]
example = load_cohort("chacolla-public")
target = prepared(example, [BatchRescale.learn(example)]).values
error = pd.DataFrame(
    index=pd.Index([4, 100], name="Patients a study"), columns=list(names), dtype=float
)
for size in error.index:
    few = example.take(np.concatenate([own[:size] for own in assays.batches_of(example).values()]))
    for way in names:
        found = prepared(example, [BatchRescale.learn(few, way)]).values
        error.loc[size, way] = np.median(np.abs(found - target))
saved = error["standardise"] - error["combat"]
assert abs(saved[100]) < 0.01 < saved[4]
error

# %% [markdown] tags=["solution"]
# The table holds median errors, in SDs. With a hundred patients a study's own mean and SD are
# precise, and ComBat hardly shrinks them. With four, the SD in particular is wild, and borrowing
# from other genes helps.

# %% [markdown] tags=["exercise"]
# Split one study into two "batches", its oestrogen receptor positive and negative tumours, and
# standardise each. What happens to *ESR1*, the receptor's own gene?

# %% tags=["solution"]
known = load_cohort("gse1992").frame[["time", "event", "er", "ESR1"]].dropna()
confounded = Cohort(known, time="time", event="event", markers=["ESR1"], batch="er")
known["adjusted"] = prepared(confounded, [BatchRescale.learn(confounded)]).values[0]
means = known.groupby("er", observed=True)[["ESR1", "adjusted"]].mean()
assert np.ptp(means["adjusted"]) < 1e-9 < np.ptp(means["ESR1"])
means

# %% [markdown] tags=["solution"]
# The difference vanishes. No adjustment can tell a batch effect from biology that coincides with
# the batch. This is not a contrived case: several of the thesis's series hold only
# receptor-positive tumours.

# %% [markdown] tags=["exercise"]
# Rerun with `-p cohort chacolla-twin`, which has 103 repeated patients. In a split at random into
# halves, how many of them would you expect on both sides, and which results would that flatter?

# %% [markdown] tags=["solution"]
# About half, so some 50 of the 787 test patients would have been seen in training, outcome and
# all. A flexible search gains most, because it fits individual patients best; a single gene gains
# least. The leak therefore favours exactly the models that overfit.
