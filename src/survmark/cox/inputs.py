"""Turn a cohort into what the engine takes, refusing one that it could not fit."""

from survmark.cohort.cohort import Cohort
from survmark.cohort.design import Design
from survmark.cox.risk_sets import RiskSets, risk_sets

MAX_COLUMNS = 3000  # a fit costs the cube of this


def checked_design(cohort: Cohort, ties: str) -> tuple[Design, RiskSets]:
    """The engine's inputs, or an error if no model on all the variables could be fitted."""
    risk = checked_risk_sets(cohort, ties)
    design = cohort.design()
    if len(design.columns) > MAX_COLUMNS:
        raise ValueError(
            f"A Cox model takes at most {MAX_COLUMNS:,} columns, and this has "
            f"{len(design.columns):,}. Name fewer markers, screen them, or use the ridge strategy."
        )
    return design, risk


def checked_risk_sets(cohort: Cohort, ties: str) -> RiskSets:
    """The cohort's risk sets, or an error if it has gaps or no events."""
    cohort.require_complete()
    require_an_event(cohort)
    return risk_sets(cohort.outcome, ties)


def require_an_event(cohort: Cohort) -> None:
    """Refuse a cohort in which everyone is censored."""
    if not cohort.event.any():
        raise ValueError(
            f"No patient has an event in {cohort.event_column!r}, so there is nothing to fit."
        )
