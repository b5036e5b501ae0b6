"""Selection by posterior probability of inclusion."""
