import json

import yaml

from survmark.publish.cli import main


def run_chapter(chapter, folder, frame, **given):
    """Run a chapter on a table of patients. Return its output folder and recorded values."""
    patients, parameters, out = (folder / n for n in ("patients.csv", "given.yml", "out"))
    frame.to_csv(patients, index=False)
    parameters.write_text(yaml.safe_dump({"cohort": str(patients)} | given))
    assert main(["run", chapter, "-f", str(parameters), "--out", str(out)]) == 0
    return out, json.loads((out / "results.json").read_text(encoding="utf-8"))["values"]
