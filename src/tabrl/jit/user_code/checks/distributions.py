"""For each distribution, the arguments that NumPy takes and for which Numba's sampler gives NumPy's draw."""

import math
from collections.abc import Callable

from ...compiling import inlined

_LEAST_BETA = 0.05  # below it a power in Jöhnk's method can underflow, where NumPy turns to logarithms
_WIDEST_WALD = 100  # of mean / scale. Numba's formula cancels, with an error that grows as the square of this.


@inlined
def _is_unsigned(x: float) -> bool:
    """NumPy takes -0.0 for a negative number."""
    return x >= 0 and math.copysign(1.0, x) > 0


def _is_binomial_valid(n: float, p: float) -> bool:
    """Numba's BTPE squares n in 64 bits. Its inversion, for a mean up to 30, raises a rounded 1 - p to the power n."""
    return 0 <= p <= 1 and 0 <= n < 2**31 and (n <= 2**24 or not 0 < min(p, 1 - p) * n <= 31)


# A NaN fails them all.
VALID_ARGUMENTS: dict[str, Callable[..., bool]] = {
    "beta": lambda a, b: a > 0 and b > 0 and (min(a, b) >= _LEAST_BETA or max(a, b) > 1),
    "binomial": _is_binomial_valid,
    "chisquare": lambda df: df > 0,
    "exponential": lambda scale=1.0: _is_unsigned(scale),
    "f": lambda dfnum, dfden: dfnum > 0 and dfden > 0,
    "gamma": lambda shape, scale=1.0: _is_unsigned(shape) and _is_unsigned(scale),
    "geometric": lambda p: 1e-17 < p <= 1,
    "laplace": lambda loc=0.0, scale=1.0: _is_unsigned(scale),
    "logistic": lambda loc=0.0, scale=1.0: _is_unsigned(scale),
    "lognormal": lambda mean=0.0, sigma=1.0: _is_unsigned(sigma),
    "logseries": lambda p: 0 <= p < 1,
    "negative_binomial": lambda n, p: n > 0 and 0 < p <= 1 and (n + 10 * n**0.5) / p < 9e18,
    "noncentral_chisquare": lambda df, nonc: df > 0 and _is_unsigned(nonc) and nonc < 9e18,
    "noncentral_f": lambda dfnum, dfden, nonc: dfnum > 0 and dfden > 0 and _is_unsigned(nonc) and nonc < 9e18,
    "normal": lambda loc=0.0, scale=1.0: _is_unsigned(scale),
    "pareto": lambda a: a > 0,
    "poisson": lambda lam: 0 <= lam < 9e18,
    "power": lambda a: a > 0,
    "rayleigh": lambda scale=1.0: _is_unsigned(scale),
    "standard_gamma": lambda shape: _is_unsigned(shape),
    "standard_t": lambda df: df > 0,
    "triangular": lambda left, mode, right: left <= mode <= right and left < right,
    "uniform": lambda low=0.0, high=1.0: _is_unsigned(high - low) and high - low < math.inf,
    "wald": lambda mean, scale: 1e-100 < mean < 1e100 and mean / _WIDEST_WALD <= scale < 1e100,
    "weibull": lambda a: _is_unsigned(a),
    "zipf": lambda a: 1 < a < 1025,  # from there 2 ** (a - 1) overflows, and Numba rejects every draw
}
