"""From qPCR wells to expression: replicates, standard curves and reference genes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from survmark.assays.ct_table import NO_RT, NO_TEMPLATE, SAMPLE, STANDARD
from survmark.cohort.names import as_names, fold, listing

_NEAR_LIMIT = 5  # cycles; a few molecules, which one well may catch and the next may not


@dataclass(frozen=True)
class Replicates:
    """Each sample's replicate wells, averaged.

    Attributes:
        ct: Mean Ct, with a row per sample and a column per gene; NaN where it cannot be trusted.
        undetected: True where the gene did not amplify, so that ``ct`` is the run's last cycle.
        issues: A row for each sample and gene whose wells needed a decision.
        controls: A row per gene: its no-template wells, how many amplified, and the earliest Ct.
    """

    ct: pd.DataFrame
    undetected: pd.DataFrame
    issues: pd.DataFrame
    controls: pd.DataFrame

    def _repr_html_(self) -> str:
        return self.ct.round(2).to_html()


@dataclass(frozen=True)
class StandardCurves:
    """Regressions of Ct on the log10 of a known quantity.

    Attributes:
        table: A row per gene: ``wells``, ``slope``, ``intercept``, ``r2``, the ``efficiency``
            (1 is a doubling each cycle) with its 95% limits ``low`` and ``high``, and a ``note``
            unless the efficiency is 90% to 110% and R² at least 0.98.
        wells: The standards that amplified, and whether each was ``used``.
    """

    table: pd.DataFrame
    wells: pd.DataFrame

    def _repr_html_(self) -> str:
        return self.table.round(3).to_html()


def average_replicates(
    wells: pd.DataFrame, *, tolerance: float = 0.5, control_gap: float = 5.0
) -> Replicates:
    """Average each sample's wells for each gene, setting aside those that cannot be trusted.

    A well further than ``tolerance`` from its replicates' median is dropped, if the others are
    a majority. If no more than half of its wells amplified, a gene is below detection, which is a
    low value: it is read at the run's last cycle. It gets no value if one of those wells came up
    early, or within ``control_gap`` cycles of a no-template well or the sample's own no-RT well.

    Args:
        wells: As :func:`~survmark.assays.ct_table.read_ct` returns them.
        tolerance: In cycles.
        control_gap: Five cycles keep the contamination to about 3% of the signal.
    """
    keys = ["sample", "gene"]
    unknowns = _mark_outliers(wells[wells["role"] == SAMPLE], keys, tolerance)
    groups = unknowns.assign(kept=unknowns["ct"].where(unknowns["used"])).groupby(keys, sort=False)
    counts = groups.agg(wells=("ct", "size"), amplified=("ct", "count"), used=("kept", "count"))
    mean, spread = groups["kept"].mean(), groups["kept"].max() - groups["kept"].min()
    blanks = wells[wells["role"] == NO_TEMPLATE].groupby("gene", sort=False)["ct"]
    controls = blanks.agg(wells="size", amplified="count", earliest="min")
    no_rt = wells[wells["role"] == NO_RT].groupby(keys)["ct"].min().reindex(mean.index)
    blank = controls["earliest"].reindex(mean.index.get_level_values("gene")).to_numpy()

    limit, few = groups["limit"].max(), 2 * counts["amplified"] <= counts["wells"]
    undetected = few & ~(groups["ct"].min() < limit - _NEAR_LIMIT)
    withheld = {
        "Some wells failed, and some came up early: no value": few,
        "Too near the no-template control: no value": mean + control_gap > blank,
        "Too near the no-RT control: no value": mean + control_gap > no_rt,
    }
    kept = {
        "Replicates disagree: mean kept": spread > 2 * tolerance,
        "Outlying well dropped": counts["used"] < counts["amplified"],
        "Undetermined well dropped": counts["amplified"] < counts["wells"],
    }
    decisions = {"Not detected: read at the last cycle": undetected} | withheld | kept
    decision = np.select(list(decisions.values()), list(decisions), "")
    mean = mean.mask(np.isin(decision, list(withheld))).mask(undetected, limit)
    readings = unknowns["ct"].map("{:.2f}".format).replace("nan", "undetermined")
    listed = readings.groupby([unknowns[key] for key in keys], sort=False).agg(", ".join)
    issues = pd.DataFrame({"wells": listed, "decision": decision, "ct": mean})[decision != ""]
    ct = mean.unstack().reindex(unknowns["sample"].unique(), columns=unknowns["gene"].unique())
    below = undetected.unstack(fill_value=False).reindex_like(ct)
    return Replicates(ct, below, issues.reset_index(), controls)


def standard_curves(wells: pd.DataFrame, *, tolerance: float = 0.5) -> StandardCurves:
    """Fit each gene's dilution series. The efficiency is ``10 ** (-1 / slope) - 1``.

    Args:
        wells: As :func:`~survmark.assays.ct_table.read_ct` returns them.
        tolerance: As in :func:`average_replicates`.
    """
    standards = wells[(wells["role"] == STANDARD) & (wells["quantity"] > 0)]
    standards = _mark_outliers(standards, ["gene", "quantity"], tolerance)
    fits = {
        gene: _fit_curve(own[own["used"]]) for gene, own in standards.groupby("gene", sort=False)
    }
    columns = ["wells", "slope", "intercept", "r2", "efficiency", "low", "high", "note"]
    table = pd.DataFrame(list(fits.values()), pd.Index(list(fits), name="gene"), columns)
    return StandardCurves(table, standards.dropna(subset="ct"))


def relative_expression(
    replicates: Replicates, reference: str | Sequence[str], efficiency: pd.Series | None = None
) -> pd.DataFrame:
    """Return log2 expression relative to the geometric mean of the reference genes.

    A lower Ct is more expression, so this is the references' mean Ct minus the gene's. A sample
    in which any reference gene is missing or undetected has failed, and gets no values.

    Args:
        replicates: From :func:`average_replicates`.
        reference: One or more of its genes; case does not matter.
        efficiency: Each gene's efficiency (Pfaffl 2001). A gene without one is taken to double.
    """
    ct, detected = replicates.ct, replicates.ct.mask(replicates.undetected)
    spelling = {fold(gene): gene for gene in ct.columns}
    if not (names := as_names(reference)):
        raise ValueError("Name at least one reference gene.")
    for name in names:
        if fold(name) not in spelling:
            raise ValueError(
                f"The reference gene {name!r} was not measured. The genes are "
                f"{listing(ct.columns, 20)}; name one of them as the reference."
            )
        if detected[spelling[fold(name)]].isna().all():
            raise ValueError(f"The reference gene {name!r} has no usable Ct in any sample.")
    references = list(dict.fromkeys(spelling[fold(name)] for name in names))
    ct = ct.assign(**detected[references])
    if efficiency is not None:
        ct = ct * np.log2(1 + efficiency.astype(float).reindex(ct.columns).fillna(1.0))
    return ct.drop(columns=references).rsub(ct[references].mean(axis=1, skipna=False), axis=0)


def _mark_outliers(wells: pd.DataFrame, keys: list[str], tolerance: float) -> pd.DataFrame:
    if not tolerance > 0:
        raise ValueError(f"tolerance must be a positive number of cycles, not {tolerance}.")
    wells = wells.reset_index(drop=True)
    groups = [wells[key] for key in keys]
    ct = wells["ct"].groupby(groups)
    near = (wells["ct"] - ct.transform("median")).abs() <= tolerance + 1e-9
    agreeing = near.groupby(groups).transform("sum")
    return wells.assign(used=wells["ct"].notna() & (near | (2 * agreeing <= ct.transform("count"))))


def _fit_curve(wells: pd.DataFrame) -> dict[str, float | str]:
    x, y = np.log10(wells["quantity"].to_numpy()), wells["ct"].to_numpy()
    if len(set(x)) < 3:
        return {"wells": len(x), "note": "Fewer than three quantities amplified"}
    (slope, intercept), covariance = np.polyfit(x, y, 1, cov="unscaled")
    fit = {"wells": len(x), "slope": slope, "intercept": intercept}
    if slope > -1:
        return fit | {"note": "Ct does not fall with quantity: give amounts (0.1), not folds (10)"}
    residual = np.sum((y - intercept - slope * x) ** 2)
    margin = stdtrit(len(x) - 2, 0.975) * np.sqrt(covariance[0, 0] * residual / (len(x) - 2))
    slopes = np.minimum([slope, slope - margin, slope + margin], -1.0)
    efficiency, low, high = 10 ** (-1 / slopes) - 1
    r2 = 1 - residual / np.sum((y - y.mean()) ** 2)
    faults = {"under 90%": efficiency < 0.9, "over 110%": efficiency > 1.1, "low R²": r2 < 0.98}
    note = "; ".join(fault for fault, present in faults.items() if present)
    return fit | {"r2": r2, "efficiency": efficiency, "low": low, "high": high, "note": note}
