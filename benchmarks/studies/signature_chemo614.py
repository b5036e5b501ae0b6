"""Run the gene-signature chapter on 614 chemotherapy patients, as a user's own two files.

The argument is a folder with ``clinical.csv.gz`` (sample, status, time in years) and
``expression.csv.gz`` (sample, then probe sets), exported from the ``Breast`` data of CRAN's
biospear package (Desmedt et al. 2011; Hatzis et al. 2011). The files are not distributed here.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.studies.record import write_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    given = {
        "cohort": folder / "clinical.csv.gz",
        "marker_file": folder / "expression.csv.gz",
        "id": "sample",
        "time": "time",
        "event": "status",
        "time_unit": "years",
    }
    options = [word for name, value in given.items() for word in ("-p", name, str(value))]
    with TemporaryDirectory() as scratch:
        out, command = Path(scratch, "run"), Path(sys.executable).with_name("survmark")
        subprocess.run([command, "run", "gene-signature", *options, "--out", out], check=True)
        results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    values = {name: entry["value"] for name, entry in results["values"].items()}
    signature, (cohort,) = values["C, training and test"], results["cohorts"]
    method = (
        f"Distant relapse in {cohort['patients']} patients given chemotherapy ({cohort['events']} "
        "events; Desmedt 2011 and Hatzis 2011, through CRAN's biospear), with the chapter's "
        "defaults."
    )
    rows = [
        (
            "The gene-signature chapter runs on a user's own files",
            "runs",
            f"the swarm's signature has a C of {signature['Training set']:.3f} in the training "
            f"half and {signature['Test set']:.3f} in the test half; the median random set has "
            f"{values['median C of random genes']:.3f}",
            method,
        ),
        (
            "Held-out C of each way of choosing genes on those files",
            "none set",
            "; ".join(f"{k.lower()} {c:.3f}" for k, c in values["test C, random halves"].items()),
            "The same run; means over ten random halves.",
        ),
    ]
    write_study("signature_chemo614", rows)


if __name__ == "__main__":
    main()
