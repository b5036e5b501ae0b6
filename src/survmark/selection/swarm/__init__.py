"""Chacolla's particle swarms."""
