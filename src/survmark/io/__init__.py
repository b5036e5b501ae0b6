"""Tables and portal exports, to a Cohort; and writing files safely."""
