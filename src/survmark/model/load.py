"""Make a model from its file, or from the numbers that a paper prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from survmark.model.file import read_model
from survmark.model.model import Model
from survmark.model.published import published_fields
from survmark.model.step import Step, run_steps
from survmark.model.table import Table, positions_in


def load_model(path: str | Path) -> Model:
    """Read a ``model.json`` of this release or any earlier one, or a published model's YAML.

    >>> _ = fit_cox(load_cohort("gbsg").keep(["age", "nodes"])).save("model.json")
    >>> load_model("model.json").variables
    ('age', 'nodes')
    """
    return _validated(read_model(path), f"{path} is damaged")


def published_model(
    coefficients: Mapping[str, float] | pd.Series,
    *,
    steps: Sequence[Step | Mapping[str, Any]] = (),
    centres: Mapping[str, float] | pd.Series | None = None,
    survival: Mapping[float, float] | None = None,
    time_unit: str | None = None,
    levels: Mapping[str, Any] | None = None,
    cut: float | None = None,
    name: str = "Published model",
) -> Model:
    """A Cox model typed in from a paper. ``load_model`` reads the same keywords from YAML.

    Args:
        coefficients: Log hazard ratios, by term: a column, a category's level as ``grade[3]``, or
            a term that a step makes.
        steps: What is done to the raw values first, such as a log, a cap or a spline.
        centres: What is subtracted from each term; by default, nothing.
        survival: The baseline survival at some times, for a patient at the centres. There is an
            absolute risk at those times only.
        time_unit: The unit of those times.
        levels: Categories' levels, as for a cohort. Without them, a category's one value that
            has no coefficient is its reference, and two such values are an error.
        cut: The score above which a patient is at high risk.
        name: What reports call it.

    >>> from survmark import load_cohort
    >>> model = published_model({"nodes": 0.05}, survival={5: 0.6}, time_unit="years")
    >>> model.absolute_risk(load_cohort("gbsg"), at=5).mean().round(2).item()
    0.48
    """
    given: dict[str, Any] = {"coefficients": coefficients, "centres": centres, "survival": survival}
    given = {key: dict(own) if isinstance(own, pd.Series) else own for key, own in given.items()}
    rest = {"steps": steps, "time_unit": time_unit, "levels": levels, "cut": cut, "name": name}
    return _validated(published_fields(given | rest), "The published model does not hold together")


def _validated(content: dict[str, Any], fault: str) -> Model:
    try:
        model = TypeAdapter(Model).validate_python(content)
        # Scoring nobody checks that the steps and terms fit together.
        nobody = pd.DataFrame(columns=list(model.inputs))
        table = Table(nobody, model.variables, np.empty((len(model.variables), 0)), model.levels)
        positions_in(table.names, model.reference.columns)
        other = model.competing.terms if model.competing else ()
        run_steps(model.steps, table).terms(model.terms + other)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        raise ValueError(f"{fault} at {where}: {first['msg']}.") from None
    except ValueError as error:
        raise ValueError(f"{fault}. {error}") from None
    return model
