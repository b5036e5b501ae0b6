"""Export the inputs of assays.R, and run it: python tests/reference/assays_inputs.py [Rscript]."""

import subprocess
import sys
import tempfile
from pathlib import Path

from survmark.studies.chacolla.example_chip import simulate_arrays

HERE = Path(__file__).parent

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        simulate_arrays(folder, arrays=3, side=62, seed=1)
        rscript = sys.argv[1] if len(sys.argv) > 1 else "Rscript"
        subprocess.run([rscript, HERE / "assays.R", folder, HERE / "assays.json"], check=True)
