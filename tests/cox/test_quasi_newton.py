import numpy as np
import pytest

from survmark.cohort.outcome import Outcome
from survmark.cox.engine import newton
from survmark.cox.quasi_newton import climb
from survmark.cox.risk_sets import risk_sets


@pytest.mark.parametrize("guess", [1e-3, 50.0, 1e5])
def test_it_reaches_newtons_maximum_however_bad_the_guess_at_the_information(guess):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, 120)) + rng.standard_normal(120)
    time = np.ceil(10 * rng.exponential(np.exp(x[1] - x[0])))
    risk = risk_sets(Outcome.of(time, rng.random(120) < 0.7, strata=np.arange(120) % 3))
    ridge = np.append(rng.uniform(0.5, 5, 29), 0.0)
    want = newton(x, risk, np.arange(30), np.zeros(30), ridge).coef

    # With the last term's effect as an offset, the others have the same maximum.
    z, coef = x.take(risk.order, axis=1), np.zeros(29)
    climb(z[:-1], want[-1] * z[-1], risk, coef, ridge[:-1], np.full(29, guess), 1e-9)
    np.testing.assert_allclose(coef, want[:-1], atol=1e-6)
