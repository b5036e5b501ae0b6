"""Figures that more than one chapter uses."""
