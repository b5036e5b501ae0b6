"""From CEL files to expression: MAS5 background, quantile normalisation, probe-set summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from survmark.assays.cdf import Layout, read_cdf
from survmark.assays.cel import read_cel
from survmark.assays.normalise import match_quantiles
from survmark.cohort.names import bare
from survmark.resampling.loops import run_tasks

_ZONES_A_SIDE = 4
_DIMMEST_SHARE = 0.02
_SMOOTHING = 100.0
_ARRAYS_A_TASK = 25
_ARRAYS_SHOWN = 12
_PROBES_SHOWN = 5000


@dataclass(frozen=True)
class Arrays:
    """Processed arrays.

    Attributes:
        expression: log2 expression, with a row per array and a column per probe set.
        stages: For the first 12 arrays, log2 intensities of up to 5,000 perfect-match probes
            when ``"raw"``, ``"corrected"`` and ``"normalised"``; a column per array.
        image: The first array's intensities, indexed ``[y, x]``.
        background: The first array's estimated background, like ``image``.
    """

    expression: pd.DataFrame
    stages: dict[str, pd.DataFrame]
    image: np.ndarray
    background: np.ndarray

    def __repr__(self) -> str:
        return "Arrays({:,} arrays, {:,} probe sets)".format(*self.expression.shape)


@dataclass(frozen=True)
class _Chip:
    """What all arrays share: the layout, each zone's cells, and each probe's zone weights."""

    layout: Layout
    cdf: Path
    zones: list[np.ndarray]
    weights: np.ndarray


def process_arrays(folder: str | Path, cdf: str | Path | None = None, *, n_jobs: int = 1) -> Arrays:
    """Turn a folder of CEL files into log2 expression.

    The result is that of R's ``affy::expresso`` with MAS background correction, quantile
    normalisation, perfect-match probes only, and the MAS (Tukey biweight) summary. Each file is
    read twice, so that the probe intensities of only one array are in memory at a time.

    Args:
        folder: Holds files ending ``.CEL`` or ``.CEL.gz``, all of one chip type.
        cdf: The chip's CDF file; by default, the one in ``folder``.
        n_jobs: Cores to use.
    """
    files = _files(Path(folder), "cel")
    if not files:
        raise ValueError(f"{folder}: no file here ends .CEL or .CEL.gz.")
    if cdf is None:
        found = _files(Path(folder), "cdf")
        if len(found) != 1:
            raise ValueError(f"{folder}: {len(found)} CDF files are here. Name the one to use.")
        [cdf] = found.values()
    chip = _prepare(Path(cdf))
    paths = list(files.values())
    tasks = [paths[i : i + _ARRAYS_A_TASK] for i in range(0, len(paths), _ARRAYS_A_TASK)]
    sums = run_tasks(_sum_quantiles, chip, tasks, n_jobs=n_jobs, label="Reading", threads=True)
    target = np.sum(sums, axis=0) / len(paths)
    parts = run_tasks(_express, (chip, target), tasks, n_jobs=n_jobs, label="Summing", threads=True)
    expression = pd.DataFrame(
        np.vstack(parts), pd.Index(list(files), name="array"), list(chip.layout.probe_sets)
    )

    stages: dict[str, dict[str, np.ndarray]] = {"raw": {}, "corrected": {}, "normalised": {}}
    step = -(-len(target) // _PROBES_SHOWN)
    for name in list(files)[:_ARRAYS_SHOWN]:
        cells = _read(chip, files[name])
        corrected = _correct(chip, cells)
        steps = (cells[chip.layout.perfect], corrected, match_quantiles(corrected, target))
        for stage, values in zip(stages.values(), steps, strict=True):
            stage[name] = _log2(values[::step])
    first, shape = _read(chip, paths[0]), chip.layout.shape
    background = _weights(np.arange(len(first)), shape) @ _zone_levels(chip, first)[:, 0]
    frames = {stage: pd.DataFrame(columns) for stage, columns in stages.items()}
    return Arrays(expression, frames, first.reshape(shape), background.reshape(shape))


def tukey_biweight(values: np.ndarray) -> np.ndarray:
    """One-step robust mean of each row: values over five MADs from the median get no weight."""
    deviation = values - np.median(values, axis=1, keepdims=True)
    reach = 5 * np.median(np.abs(deviation), axis=1, keepdims=True) + 1e-4
    weight = np.maximum(1 - (deviation / reach) ** 2, 0) ** 2
    return (weight * values).sum(axis=1) / weight.sum(axis=1)


def _files(folder: Path, extension: str) -> dict[str, Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder}: there is no such folder.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if named := re.fullmatch(rf"([^.].*)\.{extension}(\.gz)?", path.name, re.IGNORECASE):
            if named[1] in files:
                raise ValueError(f"{path} repeats {files[named[1]].name}. Remove one of them.")
            files[named[1]] = path
    return files


def _prepare(cdf: Path) -> _Chip:
    layout = read_cdf(cdf)
    rows, columns = layout.shape
    cells = np.union1d(layout.perfect, layout.mismatch)
    y, x = np.divmod(cells, columns)
    inner = np.arange(1, _ZONES_A_SIDE)
    zone = _ZONES_A_SIDE * np.digitize(x, inner * columns // _ZONES_A_SIDE)
    zone += np.digitize(y, inner * rows // _ZONES_A_SIDE)
    zones = [cells[zone == index] for index in range(_ZONES_A_SIDE**2)]
    if min(map(len, zones)) * _DIMMEST_SHARE < 2:
        raise ValueError(f"{cdf}: MAS5 needs 100 probes in each sixteenth of the chip.")
    return _Chip(layout, cdf, zones, _weights(layout.perfect, layout.shape))


def _weights(cells: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How much each zone counts for each cell: 1 / (squared distance to its centre + 100)."""
    y, x = np.divmod(cells, shape[1])
    centres = (np.arange(_ZONES_A_SIDE) + 0.5) / _ZONES_A_SIDE
    across = (x[:, None] + 0.5 - centres * shape[1]) ** 2
    down = (y[:, None] + 0.5 - centres * shape[0]) ** 2
    weights = 1 / (across[:, :, None] + down[:, None, :] + _SMOOTHING).reshape(len(cells), -1)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _read(chip: _Chip, path: Path) -> np.ndarray:
    scan, layout = read_cel(path), chip.layout
    # Sizes alone will not do: HG-U133A and HG-U133B have the same grid, and share GEO archives.
    wanted, *known = map(bare, (scan.chip, layout.chip, chip.cdf.name))
    if scan.intensity.shape != layout.shape or not any(n.startswith(wanted) for n in known):
        raise ValueError(
            f"{path} is a {scan.chip or 'nameless'} chip of {scan.intensity.shape} cells, but "
            f"{chip.cdf} describes {layout.chip}, of {layout.shape}. Keep one chip type in the "
            "folder, with its own CDF file, named after it."
        )
    return scan.intensity.ravel()


def _zone_levels(chip: _Chip, cells: np.ndarray) -> np.ndarray:
    """Each zone's background and noise: the mean and SD of its dimmest cells."""
    levels = []
    for zone in chip.zones:
        count = int(_DIMMEST_SHARE * len(zone))
        dimmest = np.partition(cells[zone], count)[:count]
        levels.append((dimmest.mean(), dimmest.std(ddof=1)))
    return np.array(levels)


def _correct(chip: _Chip, cells: np.ndarray) -> np.ndarray:
    background, noise = (chip.weights @ _zone_levels(chip, cells)).T
    return np.maximum(cells[chip.layout.perfect] - background, noise / 2)


def _log2(values: np.ndarray) -> np.ndarray:
    return np.log2(np.maximum(values, 2.0**-20))  # MAS5's floor; reached only if there is no noise.


def _sum_quantiles(chip: _Chip, paths: Sequence[Path]) -> np.ndarray:
    total = np.zeros(len(chip.layout.perfect))
    for path in paths:
        total += np.sort(_correct(chip, _read(chip, path)))
    return total


def _express(shared: tuple[_Chip, np.ndarray], paths: Sequence[Path]) -> np.ndarray:
    chip, target = shared
    sizes = chip.layout.sizes
    starts = np.cumsum(sizes) - sizes
    expression = np.empty((len(paths), len(sizes)))
    for row, path in zip(expression, paths, strict=True):
        probes = _log2(match_quantiles(_correct(chip, _read(chip, path)), target))
        for size in np.unique(sizes):
            alike = sizes == size
            row[alike] = tukey_biweight(probes[starts[alike, None] + np.arange(size)])
    return expression
