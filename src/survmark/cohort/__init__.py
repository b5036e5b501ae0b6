"""The Cohort and its Outcome, the design matrix, row conditions and simulation."""
