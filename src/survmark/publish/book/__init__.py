"""Building and checking the site."""
