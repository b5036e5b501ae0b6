"""Recipes: YAML files that say which GEO series make a cohort, and where each keeps its outcome."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from survmark.assays.fetch import fetch_file, fetch_series
from survmark.assays.geo import SeriesMatrix, read_sample_table, read_series_matrix
from survmark.assays.merge import merge_series
from survmark.cohort.cohort import Cohort
from survmark.io.files import opened

#: The recipes that ship with the package.
RECIPES = ("chacolla-geo",)
TimeUnit = Literal["days", "weeks", "months", "years"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class OutcomeTable(_Strict):
    """A file of the series that holds its outcomes, and the column of GSM accessions in it."""

    file: str
    sample: str


class Column(_Strict):
    """A characteristic to carry into the cohort, perhaps with its values renamed."""

    key: str
    values: dict[str, str] = {}


class Series(_Strict):
    """One series on one platform. The reference page on assay files explains each field."""

    accession: str
    platform: str | None = None
    name: str | None = None
    file: Path | None = None
    time: str
    event: str
    event_value: str | None = None
    time_unit: TimeUnit
    endpoint: str = ""
    outcomes: OutcomeTable | None = None
    patient: re.Pattern[str] | None = None
    columns: dict[str, str | Column] = {}


class SeriesRecipe(_Strict):
    """The series of a cohort."""

    description: str = ""
    time_unit: TimeUnit = "years"
    series: list[Series] = Field(min_length=1)


def is_recipe(cohort: object) -> bool:
    """Say whether a chapter's ``cohort`` parameter names a recipe."""
    return cohort in RECIPES or str(cohort).lower().endswith((".yml", ".yaml"))


def recipe_path(recipe: str | Path) -> Path:
    """Return the file of a recipe given by name or by path."""
    return Path(__file__).with_name(f"{recipe}.yml") if recipe in RECIPES else Path(recipe)


def read_recipe(recipe: str | Path) -> SeriesRecipe:
    """Read and check a recipe, given by name or by path, without downloading anything."""
    with opened(recipe_path(recipe), text=True) as handle:
        try:
            parsed = SeriesRecipe.model_validate(yaml.safe_load(handle))
        except yaml.YAMLError as error:
            raise ValueError(f"this is not valid YAML: {' '.join(str(error).split())}") from None
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            raise ValueError(f"this is not a valid recipe. {'; '.join(faults[:4])}.") from None
        names = pd.Index([series.name or series.accession for series in parsed.series])
        if names.has_duplicates:
            raise ValueError(f"{names[names.duplicated()][0]} is listed twice. Give each a name.")
    return parsed


def load_recipe(recipe: str | Path) -> Cohort:
    """Download a recipe's series, unless they are in the cache, and merge them.

    An array that an earlier series of the recipe also holds is counted once. The cohort is
    stratified by ``study``, and is not adjusted for batch: that is learnt on training patients.

    Args:
        recipe: ``chacolla-geo``, the nine series of Chacolla's thesis, or the path of a recipe.
    """
    parsed, path = read_recipe(recipe), recipe_path(recipe)
    cohorts: dict[str, Cohort] = {}
    taken: set[str] = set()
    for series in parsed.series:
        matrix = _matrix(series, path.parent)
        fresh = matrix.samples.index.difference(list(taken), sort=False)
        if fresh.empty:
            raise ValueError(f"{path}: earlier series hold every array of {series.accession}.")
        taken.update(fresh)
        matrix = replace(matrix, samples=matrix.samples.loc[fresh])
        cohorts[series.name or series.accession] = _cohort(series, matrix)
    merged = merge_series(cohorts, time_unit=parsed.time_unit).cohort
    description = f"{parsed.description} {merged.description}".strip()
    return merged.labelled(name=path.stem, description=description)


def _matrix(series: Series, folder: Path) -> SeriesMatrix:
    if series.file:
        paths = [folder / series.file]
    else:
        paths = fetch_series(series.accession, series.platform)
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise ValueError(f"{series.accession} has a matrix per platform ({names}). Name one.")
    matrix = read_series_matrix(paths[0])
    if series.platform and matrix.platform != series.platform.upper():
        raise ValueError(f"{paths[0]} is from platform {matrix.platform}, not {series.platform}.")
    if series.outcomes:
        table = folder / series.outcomes.file
        if not table.is_file():
            table = fetch_file(series.accession, series.outcomes.file)
        matrix = matrix.with_table(read_sample_table(table), series.outcomes.sample)
    return matrix


def _cohort(series: Series, matrix: SeriesMatrix) -> Cohort:
    columns: dict[str, Any] = {
        name: column if isinstance(column, str) else matrix.field(column.key).replace(column.values)
        for name, column in series.columns.items()
    }
    if series.patient:
        found = map(series.patient.search, matrix.field("title").fillna(""))
        columns["patient"] = [match[0] if match else None for match in found]
    return replace(matrix, samples=matrix.samples.assign(**columns)).cohort(
        time=series.time,
        event=series.event,
        time_unit=series.time_unit,
        event_value=series.event_value,
        columns=list(columns),
    )
