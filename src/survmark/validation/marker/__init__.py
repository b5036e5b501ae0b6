"""Everything for a paper on one marker, or a few, chosen in advance."""
