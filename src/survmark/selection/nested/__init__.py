"""Parisi's nested cross-validation."""
