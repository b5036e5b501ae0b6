import json
import struct
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survmark.cohort.cohort import Cohort
from survmark.studies.chacolla.example_chip import simulate_arrays


@pytest.fixture(scope="session")
def from_r():
    return json.loads((Path(__file__).parents[1] / "reference" / "assays.json").read_text())


@pytest.fixture(scope="session")
def chip_folder(tmp_path_factory):
    """The chip on which the R references were made."""
    folder = tmp_path_factory.mktemp("chip")
    simulate_arrays(folder, arrays=3, side=62, seed=1)
    return folder


@pytest.fixture(scope="session")
def cohort_of():
    """Make a cohort from values[genes, patients], with a random outcome."""

    def make(values, study=None, *, genes=None, longest=10.0, **columns):
        rng = np.random.default_rng(0)
        size = np.shape(values)[1]
        genes = genes or [f"g{i}" for i in range(len(values))]
        frame = pd.DataFrame(np.transpose(values), columns=genes).assign(
            time=np.linspace(longest / size, longest, size),
            event=rng.integers(0, 2, size),
            **columns,
        )
        if study is not None:
            frame["study"] = [str(label) for label in study]
        return Cohort(
            frame,
            time="time",
            event="event",
            markers=genes,
            strata=None if study is None else "study",
            batch=None if study is None else "study",
            id="id" if "id" in columns else None,
        )

    return make


@pytest.fixture(scope="session")
def binary_cel():
    """Lay out intensities[y, x] as Affymetrix's description of version 4 does."""

    def make(intensity, margin=2):
        rows, columns = intensity.shape
        header = f"Cols={columns}\nRows={rows}\nDatHeader=[0..1] x \x14 \x14 Simulated.1sq \x14\n"
        blocks = [header.encode(), b"Percentile", f"Percentile:75;CellMargin:{margin}".encode()]
        return b"".join(
            [
                struct.pack("<5i", 64, 4, columns, rows, intensity.size),
                *(struct.pack("<i", len(block)) + block for block in blocks),
                struct.pack("<iIIi", margin, 1, 0, 0),
                *(struct.pack("<ffh", value, 1.0, 16) for value in intensity.ravel()),
                struct.pack("<hh", 0, 0),
            ]
        )

    return make


@pytest.fixture(scope="session")
def series_matrix():
    """Write samples' characteristics as GEO does: where one is absent, the later ones move up."""

    def make(samples, accession="GSE1", platform="GPL96", features=4):
        def line(name, cells):
            return "\t".join([name, *(f'"{cell}"' for cell in cells)])

        pairs = [
            [f"{key}: {value}" for key, value in row.items() if pd.notna(value) and key != "title"]
            for row in samples.to_dict("index").values()
        ]
        values = np.random.default_rng(0).uniform(3, 12, (features, len(samples))).round(3)
        lines = [
            line("!Series_title", ['A 5" title']),
            line("!Series_geo_accession", [accession]) + "\n",
            line("!Sample_title", samples.get("title", samples.index)),
            line("!Sample_geo_accession", samples.index),
            *(
                line("!Sample_characteristics_ch1", row)
                for row in zip_longest(*pairs, fillvalue="")
            ),
            line("!Sample_platform_id", [platform] * len(samples)),
            "!series_matrix_table_begin",
            line('"ID_REF"', samples.index),
            *("\t".join([f'"{i}_at"', *map(str, row)]) for i, row in enumerate(values)),
            "!series_matrix_table_end\n",
        ]
        return "\n".join(lines)

    return make
