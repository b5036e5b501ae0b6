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
def calvin_cel():
    """Lay out intensities[y, x] in Command Console's generic format."""

    def string(text, encoding="utf-16-be"):
        return struct.pack(">i", len(text)) + text.encode(encoding)

    def make(intensity):
        values = {
            "array-type": "Simulated\0\0".encode("utf-16-be"),
            "cel-rows": struct.pack(">i12x", intensity.shape[0]),
            "cel-cols": struct.pack(">i12x", intensity.shape[1]),
        }
        header = string("affymetrix-calvin-intensity", "ascii") + string("id", "ascii")
        header += string("") + string("en-US") + struct.pack(">i", len(values))
        for name, value in values.items():
            header += string(f"affymetrix-{name}") + struct.pack(">i", len(value)) + value
            header += string("text/plain")
        group = 10 + len(header) + 4
        table = string("Intensity") + struct.pack(">ii", 0, 1) + string("Intensity")
        table += struct.pack(">biI", 6, 4, intensity.size)
        return b"".join(
            [
                struct.pack(">BBiI", 59, 1, 1, group) + header + bytes(4),
                struct.pack(">IIi", 0, group + 16, 1) + string(""),
                struct.pack(">II", group + 24 + len(table), 0) + table,
                intensity.astype(">f4").tobytes(),
            ]
        )

    return make


@pytest.fixture(scope="session")
def binary_cdf():
    """Write a layout with a mismatch for each probe as an XDA file."""

    def make(layout, rows):
        columns, count = layout.shape[1], len(layout.sizes)
        pairs = np.column_stack([layout.perfect, layout.mismatch]).reshape(count, -1)
        names = [struct.pack("64s", name.encode()) for name in layout.probe_sets]
        units = [
            struct.pack("<HBiiiiB", 1, 1, len(cells) // 2, 1, len(cells), 0, 2)
            + struct.pack("<iiBBii", len(cells) // 2, len(cells), 2, 1, 0, 0)
            + name
            + b"".join(
                struct.pack("<iHHi2s", k // 2, c % columns, c // columns, 0, (b"ta", b"aa")[k % 2])
                for k, c in enumerate(cells)
            )
            for name, cells in zip(names, pairs, strict=True)
        ]
        head = struct.pack("<iiHHiii", 67, 1, columns, rows, count, 0, 0) + b"".join(names)
        starts = len(head) + 4 * count + len(units[0]) * np.arange(count)
        return head + starts.astype("<i4").tobytes() + b"".join(units)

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
