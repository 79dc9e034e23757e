"""A user's leaning toward high or low values of a numeric feature, such as a price or a year.

An article's level is between 0 and 1. A user leans as far as the levels that they click are from
the levels that they are shown, so clicking more on everything is no leaning.
"""

import numpy as np

from banditmodels.compiled import Floats, step

_PRIOR_CLICKS = 8.0
_SLOPE = 16.0  # Over the variance of levels, roughly.
_TRUST_WORTH, _MOST_TRUST = 5.0, 4.0


def levels(standard_scores: Floats) -> Floats:
    squeezed: Floats = 1 / (1 + np.exp(-standard_scores))
    return squeezed


@step
def usual_level(expected_low: float, expected_high: float) -> float:
    """Of what a user was shown, or the middle if that is nothing."""
    return (expected_high + 0.005) / (expected_low + expected_high + 0.01)


@step
def slope(clicks_low: float, clicks_high: float, usual: float) -> float:
    """By how much the user's click rate seems to rise from level 0 to level 1."""
    clicks = clicks_low + clicks_high
    return _SLOPE * (clicks_high - clicks * usual) / (clicks + _PRIOR_CLICKS)


def trusts(lifts: Floats, squares: Floats) -> Floats:
    """For each feature, from sums over clicks of the lift that was foreseen for the clicked item.

    Lifts are against the rest of the impression, so they add up to nothing if slopes are noise.
    """
    fitted: Floats = np.clip(lifts / (squares + _TRUST_WORTH), 0.0, _MOST_TRUST)
    return fitted
