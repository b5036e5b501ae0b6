"""Compare the chain from CEL files to expression with R's affy, on real and simulated arrays.

Usage: python -m benchmarks.studies.affy_agreement FOLDER [RSCRIPT]

FOLDER holds the text CEL and CDF files of the Test3 chip, from Bioconductor's
AffymetrixDataTestFiles, named *.text.CEL and *.text.CDF. R needs affy and makecdfenv.
"""

import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.studies.record import write_study
from survmark.assays.affy import process_arrays
from survmark.assays.cel import read_cel
from survmark.studies.chacolla.example_chip import simulate_arrays

# The CDF is parsed before the clock starts, as R users install it ready made.
EXPRESSO = """
suppressMessages({library(affy); library(makecdfenv)})
chip <- make.cdf.env(list.files(pattern = "CDF$"), verbose = FALSE)
seconds <- system.time(result <- expresso(
  ReadAffy(cdfname = "chip"), bgcorrect.method = "mas", normalize.method = "quantiles",
  pmcorrect.method = "pmonly", summary.method = "mas", verbose = FALSE
))
write.csv(log2(exprs(result)), "affy.csv")
cat(sum(seconds[1:2]), file = "seconds.txt")
"""
ARRAYS = 12


def compare(folder: Path, rscript: str = "Rscript") -> tuple[float, float, float]:
    """The largest difference in log2 expression, and the CPU seconds of survmark and of affy."""
    subprocess.run([rscript, "-e", EXPRESSO], cwd=folder, check=True, capture_output=True)
    theirs = pd.read_csv(folder / "affy.csv", index_col=0)
    start = time.process_time()
    ours = process_arrays(folder).expression.T
    seconds = time.process_time() - start
    difference = np.abs(ours.loc[theirs.index].to_numpy() - theirs.to_numpy()).max()
    return difference, seconds, float((folder / "seconds.txt").read_text())


def copy_test3(source: Path, folder: Path) -> Path:
    """Copy the text files alone, since the source also holds other formats."""
    for path in source.glob("*.text.C*"):
        shutil.copyfile(path, folder / path.name)
    return folder


def make_binary(folder: Path) -> Path:
    """Rewrite the text CEL files in version 4, so that affy checks our reading of that too."""
    for path in folder.glob("*.CEL"):
        intensity = read_cel(path).intensity
        header = path.read_bytes().replace(b"\r", b"").split(b"[HEADER]\n")[1].split(b"\n[")[0]
        blocks = (header, b"Percentile", b"Percentile:75;CellMargin:2")
        cells = np.zeros(intensity.size, "<f4,<f4,<i2")
        cells["f0"] = intensity.ravel()
        path.write_bytes(
            struct.pack("<5i", 64, 4, *intensity.shape, intensity.size)
            + b"".join(struct.pack("<i", len(block)) + block for block in blocks)
            + struct.pack("<4i", 2, 0, 0, 0)
            + cells.tobytes()
        )
    return folder


def main(source: str, rscript: str = "Rscript") -> None:
    with TemporaryDirectory() as real, TemporaryDirectory() as simulated:
        text = compare(copy_test3(Path(source), Path(real)), rscript)[0]
        binary = compare(make_binary(Path(real)), rscript)[0]
        probe_sets = simulate_arrays(simulated, arrays=ARRAYS, side=712).shape[1]
        large, ours, theirs = compare(make_binary(Path(simulated)), rscript)
    chain = "MAS background, quantile normalisation and the biweight summary"
    write_study(
        "affy_agreement",
        [
            (
                "Expression from CEL files matches R's affy",
                "Within 1e-8 (log2)",
                f"Within {text:.0e} from text files and {binary:.0e} from binary ones",
                f"Two real Test3 arrays; {chain}.",
            ),
            (
                "CEL files are processed faster than by affy",
                "The same values, sooner",
                f"{ours:.1f} s against {theirs:.1f} s ({theirs / ours:.0f}x); within {large:.0e}",
                f"{ARRAYS} simulated binary arrays of HG-U133A's size ({probe_sets:,} probe sets), "
                "CPU seconds. Our time includes parsing the CDF; affy's does not.",
            ),
        ],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
