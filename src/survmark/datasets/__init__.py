"""The bundled cohorts, and what the simulated twins are made from."""
