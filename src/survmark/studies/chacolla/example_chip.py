"""A small simulated Affymetrix experiment, written as real CEL and CDF files."""

from pathlib import Path

import numpy as np
import pandas as pd

from survmark.resampling.seeds import generator

_CHIP = "Simulated"
_PAIRS = 11


def simulate_arrays(
    folder: str | Path, *, arrays: int = 6, side: int = 90, seed: int = 0
) -> pd.DataFrame:
    """Write text CEL files and their CDF file, and return the true log2 expression.

    A cell's intensity is a background that slopes across the chip, plus its transcript's
    abundance times the probe's affinity and the array's brightness. A speck of dust spoils one
    cell in a hundred. The chip has ``side`` cells each way.
    """
    rng = generator(seed, "chip")
    genes = side * side // (2 * _PAIRS)
    cells = rng.permutation(side * side)[: genes * _PAIRS * 2].reshape(genes, _PAIRS, 2)
    truth = pd.DataFrame(
        rng.normal(7.5, 1.8, genes) + rng.normal(0, 0.6, (arrays, genes)),
        pd.Index([f"array{number + 1}" for number in range(arrays)], name="array"),
        [f"{gene + 1001}_at" for gene in range(genes)],
    )
    _write_cdf(Path(folder, f"{_CHIP}.CDF"), list(truth.columns), cells, side)
    # A mismatch probe binds about a sixth as well as its perfect-match partner.
    affinity = rng.normal(0, 0.7, (genes, _PAIRS, 1)) + np.array([0, -2.6])
    y, x = np.divmod(np.arange(side * side), side)
    for name, abundance in truth.iterrows():
        slope = rng.uniform(-25, 25, 2)
        light = rng.uniform(70, 120) + slope @ np.array([x, y]) / side + rng.normal(0, 4, side**2)
        bound = abundance.to_numpy()[:, None, None] + affinity + rng.normal(0, 0.15, cells.shape)
        light[cells] += 2 ** (bound + rng.normal(0, 0.6))
        light[rng.random(side**2) < 0.01] *= 8
        _write_cel(Path(folder, f"{name}.CEL"), np.clip(light, 1, 65535), side)
    return truth


def _write_cel(path: Path, intensity: np.ndarray, side: int) -> None:
    scanner = "\x14 " * 2 + f"{_CHIP}.1sq " + "\x14 " * 9 + "6"
    corners = {"UL": "0 0", "UR": f"{side} 0", "LR": f"{side} {side}", "LL": f"0 {side}"}
    lines = [
        "[CEL]\nVersion=3\n\n[HEADER]",
        *(f"{key}={side}" for key in ("Cols", "Rows", "TotalX", "TotalY")),
        "OffsetX=0\nOffsetY=0",
        *(f"GridCorner{corner}={place}" for corner, place in corners.items()),
        f"Axis-invertX=0\nAxisInvertY=0\nswapXY=0\nDatHeader=[0..65535]  simulated {scanner}",
        "Algorithm=Percentile\nAlgorithmParameters=Percentile:75;CellMargin:2\n",
        f"[INTENSITY]\nNumberCells={side**2}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS",
        *(f"{i % side:3}\t{i // side:3}\t{v:.1f}\t10.0\t 16" for i, v in enumerate(intensity)),
        *(f"\n[{name}]\nNumberCells=0\nCellHeader=X\tY" for name in ("MASKS", "OUTLIERS")),
        "\n[MODIFIED]\nNumberCells=0\nCellHeader=X\tY\tORIGMEAN\n",
    ]
    path.write_text("\n".join(lines))


def _write_cdf(path: Path, names: list[str], cells: np.ndarray, side: int) -> None:
    columns = "X Y PROBE FEAT QUAL EXPOS POS CBASE PBASE TBASE ATOM INDEX CODONIND CODON"
    counts = f"NumAtoms={_PAIRS}\nNumCells={2 * _PAIRS}"
    lines = [
        f"[CDF]\nVersion=GC3.0\n\n[Chip]\nName={_CHIP}\nRows={side}\nCols={side}",
        f"NumberOfUnits={len(names)}\nMaxUnit={len(names)}\nNumQCUnits=0\nChipReference=",
    ]
    for unit, (name, pairs) in enumerate(zip(names, cells, strict=True), start=1):
        lines += [
            f"\n[Unit{unit}]\nName=NONE\nDirection=1\n{counts}\nUnitNumber={unit}\nUnitType=3",
            f"NumberBlocks=1\n\n[Unit{unit}_Block1]\nName={name}\nBlockNumber=1\n{counts}",
            f"StartPosition=0\nStopPosition={_PAIRS - 1}",
            "CellHeader=" + "\t".join([*columns.split(), "REGIONTYPE", "REGION"]),
        ]
        for number, cell in enumerate(pairs.ravel()):
            atom, mismatch = divmod(number, 2)
            target = "ACGT"[atom % 4]
            base = target if mismatch else "TGCA"[atom % 4]
            lines.append(
                f"Cell{number + 1}={cell % side}\t{cell // side}\tN\tcontrol\t{name}\t{atom}\t13"
                f"\t{target}\t{base}\t{target}\t{atom}\t{cell}\t-1\t-1\t99\t"
            )
    path.write_text("\n".join(lines) + "\n")
