"""A page, its parameters, reports and the command line."""
