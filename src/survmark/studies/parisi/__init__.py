"""Parisi et al. (2010): nested cross-validation."""
