"""Damaged files give a sound result or a ValueError that names the file, and nothing else."""

import gzip
import os
import random
import re

import numpy as np
import pandas as pd
import pytest

from survmark.assays.cdf import read_cdf
from survmark.assays.cel import read_cel
from survmark.assays.ct_table import read_ct
from survmark.assays.geo import read_sample_table, read_series_matrix
from survmark.assays.qpcr import average_replicates, standard_curves
from survmark.assays.recipe import read_recipe, recipe_path
from survmark.studies.chacolla.example_chip import simulate_arrays

ROUNDS = int(os.environ.get("SURVMARK_FUZZ_ROUNDS", 100))
TOKENS = [
    *(b"", b"\n", b"\r", b"\t", b",", b";", b'"', b"[", b"=", b": ", b"\0", b"\xff\xff\xff\x7f"),
    *(b"-1", b"0", b"nan", b"inf", b"1e999", b"9" * 30, b"True", b"NTC", "²".encode()),
]


def damage(content, rng):
    for _ in range(rng.choice([1, 1, 2, 6])):
        by = rng.choice([rb"(?s)(.)", rb"(\w+)", rb"(.*\n)"])
        parts = re.split(by, content)
        at, other = rng.randrange(len(parts)), rng.choice(parts)
        kind = rng.random()
        if kind < 0.1:
            del parts[at:]
        else:
            parts[at] = (
                rng.choice(TOKENS) if kind < 0.6 else other if kind < 0.9 else rng.randbytes(2)
            )
        content = b"".join(parts)
    return content


def check_cel(path):
    intensity = read_cel(path).intensity
    assert np.isfinite(intensity).all()
    assert intensity.min() >= 0


def check_cdf(path):
    layout = read_cdf(path)
    assert layout.sizes.sum() == len(layout.perfect)
    assert 0 <= layout.perfect.min() <= layout.perfect.max() < np.prod(layout.shape)


def check_matrix(path):
    series = read_series_matrix(path)
    assert list(series.expression.columns) == list(series.samples.index)
    assert not np.isinf(series.expression.to_numpy()).any()


def check_ct(path):
    wells = read_ct(path)
    assert wells["ct"].dropna().between(0, 40).all()
    assert not np.isinf(average_replicates(wells).ct.to_numpy(float)).any()
    assert not np.isinf(standard_curves(wells).table["slope"].astype(float)).any()


@pytest.fixture(scope="module")
def originals(tmp_path_factory, binary_cel, calvin_cel, binary_cdf, series_matrix):
    folder = tmp_path_factory.mktemp("originals")
    simulate_arrays(folder, arrays=1, side=7)
    matrix = series_matrix(pd.DataFrame({"t": [1, 2], "e": [0, None]}, ["GSM1", "GSM2"])).encode()
    long = "sample,gene,task,quantity,ct\na,A,unkn,,20\na,A,unkn,,20.1\nw,A,NTC,,Undetermined\n"
    long += "".join(f"s,A,std,{10**k},{30 - 3.3 * k:.1f}\n" for k in range(4))
    soft = b"^SERIES = GSE1\n!series_table_begin\ngsm\tt\nGSM1\t1\nGSM2\t2\n!series_table_end\n"
    return {
        "text.CEL": (check_cel, (folder / "array1.CEL").read_bytes()),
        "binary.CEL": (check_cel, binary_cel(np.ones((3, 4)))),
        "calvin.CEL": (check_cel, calvin_cel(np.ones((3, 4)))),
        "binary.CDF": (check_cdf, binary_cdf(read_cdf(folder / "Simulated.CDF"), rows=7)),
        "chip.CDF": (check_cdf, (folder / "Simulated.CDF").read_bytes()),
        "matrix.txt": (check_matrix, matrix),
        "matrix.txt.gz": (check_matrix, gzip.compress(matrix, mtime=0)),
        "family.soft": (read_sample_table, soft),
        "recipe.yml": (
            read_recipe,
            recipe_path("chacolla-geo").read_bytes().split(b"- acc")[0]
            + b"- {accession: GSE1, time: t, event: e, time_unit: days, patient: 'a+'}",
        ),
        "long.csv": (check_ct, long.encode()),
        "wide.csv": (check_ct, b"sample,A,R\na,20,15\na,20.1,15\nb,n.d.,16\nNTC,38,40\n"),
    }


@pytest.mark.parametrize(
    "name",
    [
        "text.CEL",
        "binary.CEL",
        "calvin.CEL",
        "binary.CDF",
        "chip.CDF",
        "matrix.txt",
        "matrix.txt.gz",
        "family.soft",
        "recipe.yml",
        "long.csv",
        "wide.csv",
    ],
)
def test_damage_gives_only_clear_errors(originals, tmp_path, name):
    (check, content), path, rng = originals[name], tmp_path / name, random.Random(name)
    path.write_bytes(content)
    check(path)
    refused = 0
    for _ in range(ROUNDS // 3 if check is check_ct else ROUNDS):
        path.write_bytes(damaged := damage(content, rng))
        try:
            check(path)
        except ValueError as error:
            assert name in str(error), damaged
            refused += 1
    assert refused
