"""Chacolla (2011): a swarm search over merged microarrays, taken to qPCR."""
