"""Load the real and simulated cohorts that ship with the package."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import Names, nearest_hint
from survmark.cohort.units import unit_name
from survmark.datasets.panels import EMERSON_MARKERS, PARISI_MARKERS
from survmark.datasets.store import read_bundled, read_expression

_SERIES = {"gse1992": "relapse", "gse4335": "death", "gse3143": "death"}
_LYMPHOMA = {"chop": "train", "rchop": "validation"}
_RECEPTORS = (("er", "pr"), ("age", "size", "grade", "nodes"), "years")
_ROTTERDAM = (
    "Breast cancer patients of the Rotterdam tumour bank. The event is {}. Only a size class was "
    "recorded, so size and the Nottingham Prognostic Index use class midpoints (1, 3.5 and, for "
    "the open class, 6 cm)."
)
# Markers, clinical variables, time unit and description.
_TABLES: dict[str, tuple[Names, Names, str, str]] = {
    "hepatoCellular": (
        ("CXCL17*", "CD*", "Ki67"),
        ("age", "size", "Vascularinvasion", "TNM"),
        "months",
        "Liver cancer patients (Li et al. 2014) with tissue markers, most of which were "
        "measured for fewer than half of them. The event is death.",
    ),
    "rotterdam": (*_RECEPTORS, _ROTTERDAM.format("relapse or death")),
    "rotterdam-relapse": (
        *_RECEPTORS,
        _ROTTERDAM.format("relapse, and death without a relapse competes with it"),
    ),
    "gbsg": (
        *_RECEPTORS,
        "Node-positive patients of a German Breast Cancer Study Group trial. "
        "The event is relapse or death.",
    ),
    "metabric": (
        ("EGFR", "PGR", "ERBB2", "MKI67"),
        ("age", "er", "hormone_therapy", "radiotherapy", "chemotherapy"),
        "months",
        "Breast cancer patients of METABRIC (Curtis et al. 2012), with the log expression of four "
        "genes, and without tumour size, grade or nodes. The event is death from any cause.",
    ),
    "gse7390": (
        "*_at",
        ("age", "size", "er"),
        "years",
        "Node-negative breast cancer patients of GEO series GSE7390 (Desmedt et al. 2007), "
        "with 76 probe sets. The event is distant metastasis.",
    ),
}
_STUDIES = ("parisi", "emerson", "chacolla")

#: Every name that :func:`load_cohort` takes. Series may also be joined, as ``gse1992+gse4335``.
COHORTS = (
    *(*_SERIES, *_TABLES, *_LYMPHOMA, "lymphoma"),
    *(f"{study}-{kind}" for kind in ("public", "twin") for study in _STUDIES),
)


def is_bundled(name: object) -> bool:
    """Say whether :func:`load_cohort` knows this name."""
    return isinstance(name, str) and (name in COHORTS or set(name.split("+")) <= _SERIES.keys())


def load_cohort(name: str, *, time_unit: str | None = None, **keywords: Any) -> Cohort:
    """Return a bundled cohort.

    Args:
        name: One of ``COHORTS``, or series joined by ``+``, which are stacked on their common
            columns and stratified by study.
        keywords: Those of :class:`~survmark.cohort.cohort.Cohort`. Any that is given replaces the
            cohort's own choice.

    >>> load_cohort("gbsg", rows=["age < 50"], transform={"pr": "log"}).flow
    (('Patients in the table', 686), ('With age < 50', 268))
    """
    cohort = _load(name)
    given = {keyword: value for keyword, value in keywords.items() if value is not None}
    if given.keys() - {"markers", "clinical"}:
        cohort = _recast(cohort, given)
    elif given:
        cohort = cohort.select(**given)
    if time_unit is None:
        return cohort
    if cohort.time_unit not in (None, unit_name(time_unit)):
        raise ValueError(f"Times in {name!r} are in {cohort.time_unit}. Leave time_unit unset.")
    return cohort.labelled(time_unit=unit_name(time_unit))


def _load(name: str) -> Cohort:
    if not is_bundled(name):
        raise ValueError(
            f"There is no bundled cohort {name!r}.{nearest_hint(name, COHORTS)}"
            f" Choose from {', '.join(COHORTS)}, or join the first three with '+'."
        )
    if name.endswith("-twin"):
        from survmark.cohort.simulate import simulate
        from survmark.cohort.twins import TWINS

        return simulate(TWINS[name], seed=0)
    if name in _TABLES:
        markers, clinical, unit, description = _TABLES[name]
        frame = read_bundled(name.removesuffix("-relapse"))
        ends: dict[str, Any] = {"event": "event"}
        if name == "rotterdam-relapse":
            frame = frame.drop(columns="event")
            ends = dict(event="first_event", event_value="relapse", competing="death", censored="*")
        cohort = Cohort(frame, time="time", markers=markers, clinical=clinical, id="id", **ends)
        cohort = cohort.labelled(time_unit=unit, description=description)
    elif name == "lymphoma":
        cohort = _stack(list(_LYMPHOMA), sets=_LYMPHOMA)
    elif name == "parisi-public":
        clinical = ("node_positive", "size", "grade", "age_over_50", "er")
        cohort = _stack(["gse1992", "gse4335"], PARISI_MARKERS, clinical)
    elif name == "emerson-public":
        sets = {"gse4335": "train", "gse1992": "validation"}
        cohort = _stack(list(sets), EMERSON_MARKERS, ("age", "size", "grade"), sets)
    else:
        cohort = _stack(list(_SERIES) if name == "chacolla-public" else name.split("+"))
    return cohort.labelled(name=name)


def _stack(
    series: Sequence[str],
    panel: Sequence[str] | None = None,
    clinical: Sequence[str] = (),
    sets: dict[str, str] | None = None,
) -> Cohort:
    if len(set(series)) < len(series):
        raise ValueError(f"{'+'.join(series)!r} names a series twice.")
    tables = [read_bundled(name).assign(study=name) for name in series]
    patients = pd.concat(tables, join="inner", ignore_index=True)
    if sets:
        patients["set"] = patients["study"].map(sets)
    expression = [read_expression(name) for name in series]
    first = expression[0].index if panel is None else pd.Index(panel)
    genes = reduce(lambda kept, table: kept[kept.isin(table.index)], expression, first)
    strata = "study" if len(series) > 1 else None
    cohort = Cohort(
        patients,
        time="time",
        event="event",
        markers=(),
        clinical=clinical,
        strata=strata,
        batch=strata,
        id="id",
    ).with_markers(genes.tolist(), np.hstack([table.loc[genes] for table in expression]))

    if series[0] in _LYMPHOMA:
        unit, treatments = "years", [{"chop": "CHOP", "rchop": "R-CHOP"}[n] for n in series]
        description = (
            "Patients with diffuse large B-cell lymphoma (Lenz et al. 2008), treated with "
            f"{' or '.join(treatments)}, with log gene expression. "
            "The event is death."
        )
    else:
        unit, endpoints = "months", [f"{_SERIES[name]} in {name.upper()}" for name in series]
        description = "Breast cancer patients from GEO, with log gene expression. "
        if panel is not None:
            description += f"It stands in for {len(genes)} of the study's {len(panel)} proteins. "
        description += f"The event is {' and '.join(endpoints)}."
    if strata:
        description += " Each series is a stratum with its own baseline hazard."
    return cohort.labelled(time_unit=unit, description=description)


def _recast(cohort: Cohort, given: dict[str, Any]) -> Cohort:
    own = cohort.keywords
    time, event = (given.get(role, own[role]) for role in ("time", "event"))
    if event != own["event"] or given.keys() & {"event_value", "competing", "censored"}:
        del own["event_value"], own["competing"], own["censored"]
    taken = [(own | given)[role] for role in ("time", "event", "strata", "batch", "id")]
    for role in ("markers", "clinical"):
        own[role] = [name for name in own[role] if name not in taken]
    del own["levels"], own["missing"]
    recast = Cohort(cohort.frame, **own | given)
    description = cohort.description
    if [time, event] != [cohort.time_column, cohort.event_column]:
        description += f" Here the outcome is instead that of columns {time} and {event}."
    return recast.labelled(
        name=cohort.name,
        description=description,
        simulated=cohort.simulated,
        truth=cohort.truth,
        time_unit=cohort.time_unit if time == cohort.time_column else None,
    )
