"""The three studies' simulated twins.

Sizes, variables and shares come from the papers. The markers' effects are arbitrary, and are
deliberately not on the markers that the papers chose.
"""

from scipy.special import ndtr

from survmark.datasets.panels import EMERSON_MARKERS, PARISI_MARKERS
from survmark.datasets.spec import Clinical, Count, Measure, Score, Spec

_UNDER_50 = float(ndtr((50 - 58) / 12))

#: The paper gives no count of deaths, so the share is that of Emerson's, from the same archive.
PARISI = Spec(
    name="parisi-twin",
    description=(
        "Simulated patients with the size, variables and gaps of the cohort of Parisi et al. "
        "(2010). No value belongs to a real patient."
    ),
    patients=638,
    markers=PARISI_MARKERS[:11],
    effects={"MKI67": 0.3, "BAG1": -0.25, "MMP11": 0.2},
    clinical=(
        Clinical("node_positive", Score((1, 1)), "node_positive", effect=0.7),
        Clinical("size", Measure(2.9, 2.2, skewed=True), "size", effect=0.12),
        Clinical("grade", Score((18, 48, 26), first=1), "grade", effect=0.2, missing=0.08),
        Clinical("age_over_50", Score((_UNDER_50, 1 - _UNDER_50)), "age"),
        Clinical("er", Score((48, 17, 17, 18)), "ESR1", effect=-0.1, role="both"),
        Clinical("pr", Score((54, 15, 15, 16)), "PGR", role="both"),
        Clinical("her2", Score((72, 14, 7, 7)), "ERBB2", role="both"),
        Clinical("age", Measure(58, 12), "age", role="other"),
        Clinical("nodes", Count(0.5, 6.3), "node_positive", role="other"),
    ),
    event_share=0.48,
    follow_up=(1 / 3, 40),
    missing=0.0129,  # with grade's gaps, leaves 509 of 638 complete on average
)

_NODE_GAPS = {"train": 0.004}

#: Clinical shares, gaps and hazard ratios follow the paper's Table 2.
EMERSON = Spec(
    name="emerson-twin",
    description=(
        "Simulated patients with the size, variables and gaps of the training and validation "
        "cohorts of Emerson et al. (2009). No value belongs to a real patient."
    ),
    patients=574,
    batches={"train": 236, "validation": 338},
    batch_column="set",
    markers=EMERSON_MARKERS,
    effects={"CAV1": -0.5, "GRB7": 0.35, "KRT8": 0.25, "SLC7A5": 0.15},
    measured_as="positive",
    clinical=(
        Clinical("age", Measure(59.9, 12.4), "age", by_batch={"validation": Measure(56.8, 12)}),
        Clinical(
            "size",
            Measure(2.97, 2.24, skewed=True),
            "size",
            effect=0.12,
            missing={"validation": 0.109},
            by_batch={"validation": Measure(2.79, 2.12, skewed=True)},
        ),
        Clinical(
            "grade",
            Score((36, 118, 73), first=1),
            "grade",
            effect=0.22,
            missing={"train": 0.038, "validation": 0.083},
            by_batch={"validation": Score((64, 169, 77), first=1)},
        ),
        Clinical("nodes", Count(0.5, 6.3), "node_positive", 0.05, _NODE_GAPS, role="other"),
        Clinical("node_positive", Score((1, 1)), "node_positive", 0, _NODE_GAPS, role="other"),
    ),
    event_share=(110 + 167) / 574,
    follow_up=(1 / 3, 40),
    missing=0.2,
)

# Patients from the thesis's Table 3.1, and the share who relapsed in GEO's record of each series.
_TWIN_SERIES = {
    "sim-GSE1456": (159, 0.25),
    "sim-GSE2034": (286, 0.37),
    "sim-GSE2990": (189, 0.39),
    "sim-GSE4922": (249, 0.36),
    "sim-GSE6532": (225, 0.35),
    "sim-GSE7390": (198, 0.46),
    "sim-GSE9195": (77, 0.17),
    "sim-GSE12093": (136, 0.15),
    "sim-GSE16391": (55, 0.21),
}

#: Ten planted genes, 103 patients who appear twice, and 97 treated before surgery (Table 3.3).
CHACOLLA = Spec(
    name="chacolla-twin",
    description=(
        "Simulated arrays with the size and nine series of the merged cohort of Chacolla (2011), "
        "with batch effects and repeated patients. No value belongs to a real patient."
    ),
    patients=1574,
    batches={name: size for name, (size, _) in _TWIN_SERIES.items()},
    event_share={name: share for name, (_, share) in _TWIN_SERIES.items()},
    markers=22_277,
    effects={f"M{2000 * k}": (-1) ** k * (0.4 if k <= 4 else 0.2) for k in range(1, 11)},
    noise=0.5,  # 124 real patients span too few directions for so many markers
    measured_as="intensity",
    batch_effect=0.7,
    repeats=(("sim-GSE2990", "sim-GSE7390", 43), ("sim-GSE2990", "sim-GSE4922", 60)),
    clinical=(
        Clinical("er", Score((220, 1173)), "er", role="other"),
        Clinical("node_positive", Score((1092, 293)), "node_positive", role="other"),
        Clinical(
            "treated_before_surgery",
            Score((1, 0)),
            "size",
            role="other",
            by_batch={"sim-GSE9195": Score((0, 1)), "sim-GSE16391": Score((35, 20))},
        ),
    ),
)

TWINS = {spec.name: spec for spec in (PARISI, EMERSON, CHACOLLA)}
