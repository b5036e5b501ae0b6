"""A model as a paper prints it: coefficients, and baseline survival at a few times."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import ConfigDict, Field, FiniteFloat, ValidationError

from survmark.cohort.cells import key
from survmark.cohort.names import listing
from survmark.cohort.reading import Reading, declared_levels
from survmark.cohort.units import unit_name
from survmark.model.fields import Part
from survmark.model.steps import AnyStep
from survmark.model.table import UNNAMED

_TERM = re.compile(r"(.+?)\[(.+)\]")


class _Printed(Part):
    """The arguments of ``published_model``, which are also the keys of its YAML file."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    coefficients: Annotated[dict[str, float], Field(min_length=1)]
    steps: tuple[AnyStep, ...] = ()
    centres: dict[str, float] | None = None
    survival: dict[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0, le=1)]] | None = None
    time_unit: str | None = None
    levels: dict[str, Any] | None = None
    cut: FiniteFloat | None = None
    name: str = "Published model"


def read_published(written: bytes, path: Path) -> dict[str, Any]:
    """:func:`published_fields` of a YAML file. Its name is the model's, unless it gives one."""
    try:
        given = yaml.safe_load(written)
        _require_distinct_keys(yaml.compose(written))
        return published_fields({"name": path.stem} | given if isinstance(given, dict) else given)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None


def _require_distinct_keys(node: yaml.Node | None) -> None:
    """YAML keeps the last of two, so a spline term that lost its prime would pass unseen."""
    if isinstance(node, yaml.MappingNode):
        counts = Counter(name.value for name, _ in node.value)
        if twice := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"{listing(twice)} is given twice.")
        for _, value in node.value:
            _require_distinct_keys(value)


def published_fields(given: Any) -> dict[str, Any]:
    """The fields of the ``Model`` that a paper's figures make."""
    try:
        printed = _Printed.model_validate(given)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and says more.
        first = min(error.errors(), key=lambda own: own["type"] != "extra_forbidden")
        raise ValueError(
            f"In the published model, at {'.'.join(map(str, first['loc'])) or 'the top level'}: "
            f"{first['msg']}. Its keys are {', '.join(_Printed.model_fields)}."
        ) from None
    centres = printed.centres or {}
    if stray := [term for term in centres if term not in printed.coefficients]:
        raise ValueError(f"centres names {listing(stray)}, which has no coefficient.")
    named: dict[str, list[str]] = {}
    for term in printed.coefficients:
        parts = _TERM.fullmatch(term)
        named.setdefault(parts[1] if parts else term, []).extend(
            parts.groups()[1:] if parts else ()
        )
    made = {name for step in printed.steps for name in step.makes}
    read = [*named, *(name for step in printed.steps for name in step.columns)]
    variables = tuple(name for name in dict.fromkeys(read) if name not in made)
    if orphans := [name for name in variables if name[-1:] == "'" and name.rstrip("'") in named]:
        raise ValueError(f"No spline among the steps makes {listing(orphans)}. Give its knots.")
    declared = declared_levels(printed.levels, variables, variables)
    levels = {name: (UNNAMED, *own) for name, own in named.items() if own}
    levels |= {name: _in_order(name, own, named.get(name, [])) for name, own in declared.items()}
    return {
        "name": printed.name,
        "training": {"patients": 0, "events": 0},
        "time_unit": printed.time_unit and unit_name(printed.time_unit),
        "variables": variables,
        "levels": levels,
        "reading": Reading(levels=declared),
        "steps": printed.steps,
        "terms": tuple(printed.coefficients),
        "coefficients": tuple(printed.coefficients.values()),
        "centres": tuple(centres.get(term, 0.0) for term in printed.coefficients),
        "cut": printed.cut,
        "baselines": {"all": _baseline(printed.survival)} if printed.survival else {},
        "reference": {"columns": (), "means": (), "sds": ()},
    }


def _in_order(name: str, declared: Mapping[str, Any], terms: list[str]) -> tuple[str, ...]:
    """A category's levels, with those that have no coefficient first."""
    if not terms:
        raise ValueError(f"levels makes {name!r} a category, so write its terms as {name}[level].")
    if stray := [level for level in terms if key(level) not in map(key, declared)]:
        raise ValueError(f"The levels of {name!r} lack {listing(stray)}, which has a coefficient.")
    others = [level for level in declared if key(level) not in map(key, terms)]
    return (*(others or [UNNAMED]), *terms)


def _baseline(survival: dict[float, float]) -> dict[str, Any]:
    times = sorted(survival)
    hazard = [0.0 - math.log(survival[time]) for time in times]
    if hazard != sorted(hazard):
        raise ValueError(
            "survival rises with time. Give the share free of the event, not the risk."
        )
    return {"times": times, "cumulative_hazard": hazard, "follow_up": times[-1], "tabulated": True}
