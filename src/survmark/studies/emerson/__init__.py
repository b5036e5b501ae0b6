"""Emerson et al. (2009): selection with multiple imputation."""
