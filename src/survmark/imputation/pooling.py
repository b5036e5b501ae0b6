"""Rubin's rules, with Barnard and Rubin's (1999) degrees of freedom."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit


def rubin(estimates: ArrayLike, variances: ArrayLike, complete_df: float) -> pd.DataFrame:
    """Pool estimates over imputations, as R's ``mice::pool`` does.

    Args:
        estimates: Imputations by parameters; at least two imputations.
        variances: Their squared standard errors.
        complete_df: The degrees of freedom that the analysis would have with no gaps.

    Returns:
        A row for each parameter: ``estimate``, ``se``, ``df``, the fraction of
        ``missing_information``, the 95% interval's ``low`` and ``high``, and a two-sided ``p``.
    """
    draws = np.asarray(estimates, dtype=np.float64)
    count = len(draws)
    require_poolable(count)
    estimate = draws.mean(axis=0)
    between = (1 + 1 / count) * draws.var(axis=0, ddof=1)
    total = np.mean(np.asarray(variances, dtype=np.float64), axis=0) + between
    share, se = between / total, np.sqrt(total)
    observed_df = (1 - 2 / (complete_df + 3)) * complete_df * (1 - share)
    df = 1 / (share**2 / (count - 1) + 1 / observed_df)
    margin = stdtrit(df, 0.975) * se
    return pd.DataFrame(
        {
            "estimate": estimate,
            "se": se,
            "df": df,
            "missing_information": share + (1 - share) * 2 / (df + 3),
            "low": estimate - margin,
            "high": estimate + margin,
            "p": 2 * stdtr(df, -np.abs(estimate) / se),
        }
    )


def require_poolable(imputations: int) -> None:
    """Refuse a single imputation, which cannot show the uncertainty that the gaps add."""
    if imputations < 2:
        raise ValueError(f"Pooling needs 2 or more imputations, not {imputations}.")
