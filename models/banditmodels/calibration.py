"""What the stream says about a site: what slots, ages and repeats are worth, how late clicks come,
and how far to trust affinity.

Evidence is a table of (numerator, denominator) rows that adds up across partitions.
"""

from typing import NamedTuple

import numpy as np

from banditmodels.compiled import Floats, Ints, step

SLOW, FAST, DELAY, FIRST_REPEAT = range(4)
REPEATS = 4  # An article that the user has lately passed over 0, 1, 2, or more times.
FIRST_AGE = FIRST_REPEAT + REPEATS
AGES = 16  # Bands of an article's age, each twice as long as the last.
_FIRST_BAND = 600_000  # Milliseconds.
FIRST_SLOT = FIRST_AGE + AGES
SLOTS = 64  # Later slots share the last one's weight.
_ROW_WORTH = 10.0  # Expected clicks for which a row is taken to be like the one above.
_REPEAT_WORTH = 3.0  # Less, since repeats are few and their effect is large.
_AGE_WORTH = 100.0  # More, since a band's clicks come from few articles.
_USUAL_TRUST, _TRUST_WORTH = 0.7, 10.0
_MEMORY = 20_000.0  # Expected clicks. Older evidence fades, so a new page layout is learned.


class Calibration(NamedTuple):
    slot_weights: Floats  # An average view weighs 1.
    repeat_weights: Floats  # A first view weighs 1.
    age_weights: Floats  # An average view weighs 1.
    slow_trust: float
    fast_trust: float
    mean_delay: float


def new_evidence() -> Floats:
    return np.zeros((FIRST_SLOT + SLOTS, 2))


@step
def instrument(raw: float) -> float:
    """A ratio's distance from 1, squeezed to within 1 so that outliers do not rule."""
    return (raw - 1.0) / (1.0 + abs(raw - 1.0))


@step
def expect_lifts(
    evidence: Floats, scale: int, raws: Floats, expected: Floats, lifts: Floats
) -> None:
    """One impression, for the regression of clicks on the lift that the raw ratios predict.

    `lifts` gets what a click on each item will add. Items are compared only with each other, so
    that a reader who clicks more on everything is no evidence.
    """
    total, centre = 1e-12, 0.0
    for item in range(len(raws)):
        total += expected[item]
        centre += expected[item] * instrument(raws[item])
    for item in range(len(raws)):
        lifts[item] = instrument(raws[item]) - centre / total
        evidence[scale, 1] += expected[item] * lifts[item] * (raws[item] - 1.0)


@step
def add_click(
    evidence: Floats, slot: int, repeats: int, age: int, slow: float, fast: float, delay: float
) -> None:
    evidence[FIRST_SLOT + min(slot, SLOTS - 1), 0] += 1.0
    evidence[FIRST_REPEAT + repeats, 0] += 1.0
    evidence[FIRST_AGE + age, 0] += 1.0
    evidence[SLOW, 0] += slow
    evidence[FAST, 0] += fast
    evidence[DELAY, 0] += max(delay, 0.0)
    evidence[DELAY, 1] += 1.0


def forget_old(evidence: Floats) -> None:
    expected = evidence[FIRST_SLOT:, 1].sum()
    if expected > _MEMORY:
        evidence *= _MEMORY / expected


def calibrate(evidence: Floats) -> Calibration:
    repeats = _rates(evidence[FIRST_REPEAT:FIRST_AGE], _REPEAT_WORTH)
    slow, fast, (waited, clicks) = evidence[:FIRST_REPEAT].tolist()
    return Calibration(
        _weights(evidence[FIRST_SLOT:]),
        np.minimum(repeats / repeats[0], 1.0),
        _weights(evidence[FIRST_AGE:FIRST_SLOT], _AGE_WORTH),
        _trust(*slow),
        _trust(*fast),
        waited / max(clicks, 1.0),
    )


def age_bands(ages: Ints) -> Ints:
    bands: Ints = np.log2(1 + np.maximum(ages, 0) / _FIRST_BAND).astype(np.int8)
    return np.minimum(bands, AGES - 1)


def _weights(rows: Floats, worth: float = _ROW_WORTH) -> Floats:
    rates = _rates(rows, worth)
    return rates / float(np.average(rates, weights=rows[:, 1] + 1e-9))


def _rates(rows: Floats, worth: float = _ROW_WORTH) -> Floats:
    """Clicks over expected clicks, each row's shrunk toward the row above."""
    clicks, expected = rows.sum(axis=0).tolist()
    rates = [(clicks + worth) / (expected + worth)]
    for clicks, expected in rows.tolist():
        rates.append((clicks + worth * rates[-1]) / (expected + worth))
    return np.array(rates[1:]).clip(0.01 * rates[0])


def _trust(surplus: float, predicted: float) -> float:
    return min(max((surplus + _USUAL_TRUST * _TRUST_WORTH) / (predicted + _TRUST_WORTH), 0.0), 1.5)
