# %% [markdown]
# # From a signature to a qPCR risk call
#
# A signature found on microarrays is of no use to a clinic that has none. Chacolla (2011) ended by
# measuring the signature's genes in ten new tumours with quantitative PCR, which is cheap and found
# in most hospital laboratories, and calling each patient high or low risk. Our copy of the thesis
# stops at page 37, within its methods for qPCR. We infer the later steps from the titles of its
# tables.
#
# In this chapter you will check each assay with a standard curve, clean up replicate wells,
# normalise to a reference gene, and carry a saved model over to the new scale. You will also
# measure how far a call can be trusted when that last step rests on ten samples.

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from survmark import assays, load_cohort, load_model, metrics, selection
from survmark.cohort import CHACOLLA_GENES, as_names
from survmark.model import finish_cox
from survmark.plots import line_chart
from survmark.publish import Page, text
from survmark.studies import chacolla

# %% tags=["parameters"]
# An instrument's export or a table of Ct values, or several. Without one, a plate is simulated.
ct_file: str | list[str] | None = None
# The model.json of another chapter. Without one, the thesis's genes are fitted on GSE1992.
model: str | None = None
# The reference gene, or several.
reference: list[str] | str = "GAPDH"
# Headers that are not recognised, as in {ct: Cycle, sample: Tube}.
columns: dict[str, str | None] | None = None
# The model's names for genes that the table names otherwise, as in {RRM2: 201890_at}.
rename: dict[str, str] | None = None
# A table of any clinical variables that the model needs, with the samples in its first column.
clinical_file: str | None = None
# The length of the run. A Ct that reaches it counts as undetermined.
cycles: PositiveFloat = 40
# A well this many cycles from its replicates' median is an outlier.
tolerance: PositiveFloat = 0.5
# A sample must come up this many cycles before the no-template control.
control_gap: float = 5
# Use the standard curves' efficiencies, and do not assume a doubling each cycle.
use_efficiency: bool = False
# How many samples to simulate, if there is no table.
samples: PositiveInt = 10
# Repeats of the rescaling, for its uncertainty.
bootstraps: PositiveInt = 500
# Fixes the simulated plate and the repeats.
seed: NonNegativeInt = 0

# %%
page = Page()
for path in filter(None, (*as_names(ct_file), model, clinical_file)):
    page.input(path)

# %% [markdown]
# ## The model and the plate
#
# The thesis designed primers for its ten genes, but lists standard curves for only eight of them
# and for *GAPDH*. We infer that those eight made the final model. Its coefficients and Ct values
# are beyond our copy. So, unless you give your own, we refit the eight genes on a public cohort
# and simulate the plate.

# %%
if model:
    signature = load_model(model)
    population = chacolla.typical_patients(signature, 500, seed=seed)
else:
    genes = [gene for gene in CHACOLLA_GENES if gene not in ("ABCC5", "CCNA2")]
    training = load_cohort("gse1992", markers=genes)
    signature = finish_cox(training, selection.ridge_coef(training, seed), name="Ridge")
    population = training.frame[genes]

# %%
if ct_file:
    wells = assays.read_ct(ct_file, columns=columns, cycles=cycles)
else:
    truth = population.sample(samples, replace=samples > len(population), random_state=seed)
    truth.index = [f"S{number + 1:02}" for number in range(samples)]
    with TemporaryDirectory() as scratch:
        export = Path(scratch, "plate.csv")
        chacolla.simulate_plate(truth, reference, seed=seed).to_csv(export, index=False)
        wells = assays.read_ct(export, cycles=cycles)

# %% tags=["hide-input"]
built = signature.training
page.say(
    f"The {'' if model else 'example '}model has {len(signature.markers):,} genes, and was built "
    f"on {built.patients:,} {'simulated ' if built.simulated else ''}patients of "
    f"{text(built.cohort)}, {built.events:,} of whom had an event. "
    + ("" if model else "It shows the method, and is no guide to anyone's care. ")
    + f"The plate has {len(wells):,} wells for {wells['gene'].nunique():,} genes."
)
if not ct_file:
    source = "the model's means and SDs" if model else "patients drawn at random from that cohort"
    page.say(f"**The Ct values on this page are simulated**, from {source}.")
page.table(
    "wells",
    wells.drop(columns="limit").reset_index(drop=True),
    caption="The wells, as read. The quantity is known only for standards.",
    digits=2,
    rows=6,
)

# %% [markdown]
# ## Standard curves
#
# PCR copies its template once a cycle, and the instrument reports the **threshold cycle**, Ct, at
# which the product becomes visible. More template crosses sooner, so *a lower Ct is more
# expression*. If each cycle multiplies the product by $1 + E$, then Ct is a straight line in the
# logarithm of the starting quantity, and its slope gives the efficiency:
#
# $$E = 10^{-1/\text{slope}} - 1.$$
#
# A perfect doubling has slope $-3.32$. By convention an assay passes with an efficiency of 90% to
# 110% and $R^2$ of at least 0.98.

# %%
curves = assays.standard_curves(wells, tolerance=tolerance)

# %% tags=["hide-input"]
if curves.table.empty:
    page.warn("The table has no dilution series, so the assays' efficiencies are unchecked.")
else:
    page.figure(
        "standard-curves",
        chacolla.plot_standard_curves(curves),
        caption="Each gene's dilution series, with its slope, efficiency and $R^2$. A cross is an "
        "outlying well, left out of the line.",
    )
    shown = curves.table.astype({"efficiency": float, "low": float, "high": float})
    shown[["efficiency", "low", "high"]] = (100 * shown[["efficiency", "low", "high"]]).round(2)
    headers = {"r2": "R²", "efficiency": "efficiency (%)", "low": "from", "high": "to"}
    page.table(
        "standard-curves",
        shown.rename(columns=headers),
        caption="Standard curves, with 95% limits for the efficiency.",
    )
    page.record("efficiency", curves.table["efficiency"])
    if failed := list(curves.table.index[curves.table["note"] != ""]):
        page.warn(f"These assays miss the usual standard: {text(', '.join(failed))}.")

# %% [markdown]
# ## Replicates and controls
#
# Samples are run in replicate so that a bad well can be outvoted. Three things need a rule,
# made before looking at the results.
#
# - An **outlying** well, too far from its replicates' median, is dropped if most of them agree.
# - An **undetermined** well never crossed the threshold. Beside wells that did, it has failed, and
#   is dropped. But a gene that amplifies in no well, or only in a few late ones, is *undetected*.
#   That is a low value and not a gap, so it is read at the run's last cycle.
# - A **no-template control** holds only water. If it amplifies, a sample that comes up near it
#   may be measuring the same contamination, and gets no value.

# %%
replicates = assays.average_replicates(wells, tolerance=tolerance, control_gap=control_gap)

# %% tags=["hide-input"]
if replicates.ct.empty:
    page.warn(
        "The table holds only standards and controls, so there is nobody to score. If a column "
        "of quantities does not mark standards, set `columns` to `{quantity: null}`."
    )
else:
    page.table("ct", replicates.ct, caption="Mean Ct of each gene in each sample.", digits=1)
    if len(replicates.issues):
        page.table("issues", replicates.issues, caption="Wells that needed a decision.", digits=2)
    else:
        page.say("Every set of replicates agrees.")
    page.record("issues", len(replicates.issues))
    page.record("undetected", undetected := int(replicates.undetected.to_numpy().sum()))
    if undetected:
        by_gene = replicates.undetected.sum().loc[lambda counts: counts > 0]
        page.warn(
            f"Below detection, and so read at cycle {cycles:g}, in this many samples: "
            + ", ".join(f"{text(gene)} ({count})" for gene, count in by_gene.items())
            + ". A sample whose reference gene is among them gets no values."
        )
controls = replicates.controls
if controls.empty:
    page.warn("The table has no no-template controls, so contamination is unchecked.")
else:
    late = controls["earliest"].dropna()
    page.say(
        f"Of {controls['wells'].sum()} no-template wells, {controls['amplified'].sum()} amplified"
        + "".join(f" ({text(gene)}, at cycle {ct:.1f})" for gene, ct in late.items())
        + "."
    )

# %% [markdown]
# ## Normalising to a reference gene
#
# A tube that received twice the RNA comes up a cycle early for *every* gene. Subtracting from the
# Ct of a **reference gene**, assumed constant, removes that:
#
# $$\log_2 \text{expression} = \text{Ct}_\text{reference} - \text{Ct}_\text{gene}.$$
#
# With several reference genes we use their mean Ct, which is the geometric mean of their amounts
# ([Vandesompele et al. 2002](https://doi.org/10.1186/gb-2002-3-7-research0034)). With
# `use_efficiency`, each Ct is first multiplied by $\log_2(1 + E)$
# ([Pfaffl 2001](https://doi.org/10.1093/nar/29.9.e45)).

# %%
expression = None
single = replicates.ct.shape[1] == 1 and not model
if not (single or replicates.ct.empty):
    efficiency = curves.table["efficiency"] if use_efficiency else None
    expression = assays.relative_expression(replicates, reference, efficiency)

# %% tags=["hide-input"]
if single:
    page.warn("The samples have a single gene, so there is no reference gene to normalise to.")
elif expression is not None:
    page.table("expression", expression, caption="Relative expression (log2).", digits=2)

# %% [markdown]
# ## Rescaling to the array cohort
#
# The model's coefficients are per unit of *array* expression, and qPCR has another zero and another
# unit. The titles of Tables 4.19 to 4.21 suggest that the thesis gave each gene, across its ten
# samples, the mean and SD that it had on the arrays:
#
# $$x^* = \text{mean}_\text{array} + \text{SD}_\text{array}\,
# \frac{x - \text{mean}_\text{qPCR}}{\text{SD}_\text{qPCR}}.$$
#
# This reads no outcome. It is done once and frozen into a new model, so that the next patient can
# be scored alone and nobody's call shifts when she arrives.

# %%
result = None
if expression is not None:
    measured = chacolla.named_for(signature, expression, rename or {})
    measured = chacolla.add_clinical(measured, clinical_file)
    if model or set(signature.markers) <= set(measured.columns):
        result = chacolla.risk_calls(signature, measured, bootstraps=bootstraps, seed=seed)
        page.model(result.model)

# %% tags=["hide-input"]
if expression is not None and not result:
    page.warn("These are not the example's genes. For risk calls, give your own `model`.")
if result:
    page.table(
        "scales",
        result.scales.set_axis(["qPCR mean", "qPCR SD", "array mean", "array SD"], axis=1),
        caption="Each gene's two scales.",
        digits=2,
    )
    page.table(
        "rescaled", result.rescaled, caption="Expression on the array's scale.", digits=2, rows=10
    )

# %% [markdown]
# ## Risk calls
#
# A patient's **prognostic index** is the sum of what each rescaled gene contributes: in a plain Cox
# model, its coefficient times its expression. She is called high risk if it is above the median of
# the *training* patients. To see how much a call owes to the company she was measured in, we repeat
# the rescaling with other means and SDs that could as well have produced this plate: a parametric
# bootstrap.

# %% tags=["hide-input"]
if result:
    page.figure(
        "contributions",
        result.plot_contributions(),
        caption="What each gene adds to each sample's index, against an average training patient. "
        "Red raises the risk.",
    )
    page.table(
        "contributions",
        result.contributions,
        caption="The contributions as numbers.",
        digits=2,
        rows=3,
    )
    page.figure(
        "calls",
        result.plot(),
        caption="Each sample's index, with 95% limits for the rescaling alone. A bar that crosses "
        "the line is a call that other companions could have reversed.",
    )
    calls = result.calls
    page.table(
        "calls",
        calls.rename(columns={"same_group": "Same group"}),
        caption="The calls. *Same group* is the share of rescalings that agree with the call.",
        digits=2,
    )

# %% tags=["hide-input"]
if result:
    called = calls.dropna(subset="risk_score")
    doubtful = int((called["same_group"] < 0.95).sum())
    page.record("risk_score", called["risk_score"])
    page.say(
        f"Of {len(called)} samples, {(called['risk_group'] == 'high').sum()} are called high risk. "
        f"For {doubtful}, more than one rescaling in 20 gives the other call."
    )
    if len(called) < len(calls):
        page.warn(f"{len(calls) - len(called)} sample(s) lack a usable value, and get no call.")

# %% [markdown]
# ## How many samples does rescaling need?
#
# The mean of ten samples is off by about a third of an SD, and that error moves *every* patient's
# index the same way. We can measure the damage with a perfect assay: draw a few patients from a
# population, rescale from them alone, and count who in the population changes group.

# %%
errors = None
if result:
    if model:
        population = chacolla.typical_patients(signature, 500, measured, seed=seed)
    sizes = sorted({5, 10, 20, 40, 80, int(result.calls["risk_score"].count())})
    errors = chacolla.rescaling_error(
        signature, population, sizes=sizes, draws=bootstraps // 3 + 2, seed=seed
    )

# %% tags=["hide-input"]
if errors is not None:
    lines = pd.DataFrame({"Average": errors["changed"], "Exceeded by 1 in 20": errors["worst"]})
    look = dict(percent=True, style={"marker": "o"}, xscale="log", xticks=sizes, ylim=(0, None))
    page.figure(
        "rescaling-error",
        line_chart(lines, "Samples used for rescaling", "Patients who change group", **look),
        caption="Patients put in the other risk group by rescaling alone. The population is "
        + ("simulated, with independent genes." if model else "the model's training cohort."),
    )
    page.record("changed", errors["changed"], error=errors["se"])
    here = errors.loc[len(called)]
    page.say(
        f"Rescaling from {len(called)} samples changes the group of {here['changed']:.0%} of "
        f"patients on average, and of more than {here['worst']:.0%} one time in 20. With 80 "
        f"samples the average is {errors.loc[80, 'changed']:.0%}. That is the best case, in which "
        "the samples are a random draw from patients like the training cohort."
    )

# %% [markdown]
# ## Published against found

# %% tags=["hide-input"]
page.claim(
    "rescaling",
    claim="Ten samples are enough to rescale qPCR to the arrays",
    published="Inferred from the titles of Tables 4.19 to 4.21",
    found=None
    if errors is None
    else metrics.Estimate.normal(*errors.loc[10, ["changed", "se"]], (0, 1)),
    at_most=0.05,
    measure="Calls that change:",
    spec=".1%",
    note="No sample could be scored" if errors is None else "",
)
page.claim(
    "validation",
    claim="qPCR on ten new patients validates the signature",
    published="Its aim (page 33)",
    found=None,
    note="None of the ten relapsed in 18 to 29 months, so no call can be shown right or wrong",
)
page.claims()

# %% [markdown]
# ## What to do differently today
#
# - **Bridge the assays on the same tumours.** Measure some by both array and qPCR and regress one
#   on the other. That needs no assumption about who the patients are.
# - **Otherwise rescale once, on dozens of unselected patients**, and freeze the result.
# - **Use several reference genes**, shown to be stable in this tissue, and report the run as the
#   MIQE guidelines ask ([Bustin et al. 2009](https://doi.org/10.1373/clinchem.2008.112797)).
# - **Validate against outcomes**, with enough events: the [validation chapter](validate.ipynb)
#   takes the rescaled `model.json`.
#
# ## The thesis's tables and figures
#
# Those of chapter 4 are beyond our copy, so each is rebuilt from its title, with no number to check
# against. The rest are in the [microarray](microarray.ipynb) and [signature](gene-signature.ipynb)
# chapters.
#
# - **Table 3.5.** The ten patients. None relapsed, so there is nothing to validate against. The
#   "average" RNA concentration of 224 ng/µl in the text is the table's median; its mean is 292.
# - **Tables 3.6, 3.7, 3.9, 3.10, 4.6, 4.7.** Reaction mixes and cycling. This is work at the bench,
#   with nothing to compute. Its 40 cycles are the default of `cycles`.
# - **Table 3.8.** The primers, which give us the ten genes' names.
# - **Figures 4.15, 4.16.** Two dilution series. The simulated plate uses the first.
# - **Figures 4.17 to 4.25; Tables 4.8 to 4.16.** Nine standard curves. See *Standard curves*.
# - **Table 4.18.** Ct values. See *Replicates and controls*.
# - **Table 4.19.** Normalised values. See *Normalising to a reference gene*.
# - **Tables 4.20, 4.21.** The arrays' means and SDs, and the values rescaled to them. See
#   *Rescaling to the array cohort*.
# - **Tables 4.22, 4.23.** Each gene's share of the index, and the ten calls. See *Risk calls*.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# A standard curve has slope $-3.6$. What is the efficiency? Two samples differ by five cycles on
# this assay. By what factor do you overstate their ratio if you assume a doubling?

# %% tags=["solution"]
gain = 10 ** (1 / 3.6)
print(
    f"Efficiency {gain - 1:.1%}; true ratio {gain**5:.1f}, overstated {(2 / gain) ** 5:.2f} times"
)

# %% [markdown] tags=["exercise"]
# None of the thesis's ten patients relapsed. Suppose that a plate holds the ten patients of the
# population with the *lowest* true index. How many will be called high risk?

# %% tags=["solution"]
index = chacolla.risk_calls(signature, population, bootstraps=1).calls["risk_score"]
safest = population.loc[index.nsmallest(10).index]
groups = chacolla.risk_calls(signature, safest, bootstraps=1).calls["risk_group"]
truly = (index[safest.index] > signature.cut).sum()
print(f"Truly high: {truly}. Called high: {(groups == 'high').sum()}.")

# %% [markdown] tags=["solution"]
# Expect about half, whatever their true risk. Rescaling forces the plate's mean
# onto the training mean, so it can only rank patients against each other. More samples do not
# cure this.

# %% [markdown] tags=["exercise"]
# Rerun with `-p use_efficiency true`. How far do the indices move, beside their SD, and why no
# further?

# %% tags=["solution"]
corrected = assays.relative_expression(replicates, reference, curves.table["efficiency"])
moved = (
    chacolla.risk_calls(signature, corrected, bootstraps=1).calls["risk_score"]
    - calls["risk_score"]
)
print(f"Largest change {moved.abs().max():.3f}; SD of the indices {calls['risk_score'].std():.3f}")

# %% [markdown] tags=["solution"]
# A wrong efficiency mostly stretches a gene's scale, and rescaling to the array's SD undoes any
# stretch. What remains is the mismatch between a gene and its reference, which lets some of
# the variation in RNA loading through.

# %% [markdown] tags=["exercise"]
# Rerun with `-p samples 40`. How much narrower do you expect the intervals to be? Will every call
# then be certain?

# %% [markdown] tags=["solution"]
# About half as wide, since the error of a mean falls as $1/\sqrt{n}$. But the cut is a median,
# which lies where patients are densest, so some will always be too near it to call. Report the
# index with its interval, and not the group alone.
