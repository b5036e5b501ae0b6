"""Emerson's selection in random blocks, then forward."""
