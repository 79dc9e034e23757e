"""An article's row of sums: its columns, how trials enter it, and how rows add up."""

import numpy as np
from msgspec import Struct

from banditmodels import sums
from banditmodels.compiled import Floats, Ints, step, vector_kernel
from banditstream.engine.interests import left_after
from banditstream.engine.learning import A_CLICK
from banditstream.engine.profile import Records

# AWAITED is the exposure of recent views, whose clicks may be on their way.
VIEWS, CLICKS, TIME, AWAITED, BLOCKS = range(5)
AWAITED_HALF_LIFE = 120_000.0
CONSTANT = ""


class Layout(Struct, frozen=True, array_like=True):
    """After the first columns come the weighted, fading sums of `blend`, then LinUCB's own."""

    features: tuple[str, ...]
    weighted: bool
    plain: bool

    @property
    def dimensions(self) -> int:
        return len(self.features) + 1

    @property
    def weighted_columns(self) -> slice:
        return slice(BLOCKS, BLOCKS + self.weighted * sums.width(self.dimensions))

    @property
    def plain_columns(self) -> slice:
        start = self.weighted_columns.stop
        return slice(start, start + self.plain * sums.width(self.dimensions))

    @property
    def width(self) -> int:
        return int(self.plain_columns.stop)

    def convert(self, rows: Floats, old: Layout) -> Floats:
        """Rows that were written under other settings. A missing block starts from the other."""
        if old == self:
            return rows
        block = sums.column_map([*old.features, CONSTANT], [*self.features, CONSTANT])
        starts = [BLOCKS] * self.weighted
        starts += [old.plain_columns.start if old.plain else BLOCKS] * self.plain
        columns = np.concatenate(
            [np.arange(BLOCKS), *(np.where(block < 0, -1, start + block) for start in starts)]
        )
        return np.ascontiguousarray(np.where(columns < 0, 0.0, rows[:, columns]))


@step
def _move_to(row: Floats, weighted_end: int, half_life: float, time: float) -> None:
    if time > row[TIME]:
        row[AWAITED] *= left_after(time - row[TIME], AWAITED_HALF_LIFE)
        share = left_after(time - row[TIME], half_life)
        weighted = row[BLOCKS:weighted_end]
        for column in range(len(weighted)):
            weighted[column] *= share
        row[TIME] = time


@vector_kernel
def add_trials(
    rows: Floats,
    weighted_end: int,
    half_life: float,
    ceiling: int,
    positions: Ints,
    trials: Records,
    contexts: Floats,
    times: Ints,
    products: Floats,
) -> None:
    multiplied, terms = -1, len(products)
    for at in range(len(trials)):
        trial, row = trials[at], rows[positions[at]]
        context, time = contexts[trial.context], float(times[trial.context])
        if row[TIME] > ceiling:  # It was written under a wrong clock.
            row[TIME] = time
        _move_to(row, weighted_end, half_life, time)
        weight = left_after(row[TIME] - time, half_life)
        if trial.exposure == A_CLICK:
            row[CLICKS] += 1
            if weighted_end > BLOCKS:
                sums.add_scaled(row[BLOCKS + terms :], context, weight)
            if weighted_end < len(row):
                sums.add_scaled(row[weighted_end + terms :], context, 1.0)
            continue
        if multiplied != trial.context:
            multiplied = trial.context
            sums.write_products(context, products)
        row[VIEWS] += 1
        row[AWAITED] += trial.exposure * left_after(row[TIME] - time, AWAITED_HALF_LIFE)
        if weighted_end > BLOCKS:
            sums.add_scaled(row[BLOCKS:], products, weight * trial.exposure)
        if weighted_end < len(row):
            sums.add_scaled(row[weighted_end:], products, 1.0)


@vector_kernel
def add_rows(
    rows: Floats, weighted_end: int, half_life: float, positions: Ints, others: Floats, sign: float
) -> None:
    for at in range(len(others)):
        row, other = rows[positions[at]], others[at]
        _move_to(row, weighted_end, half_life, other[TIME])
        age = row[TIME] - other[TIME]
        row[VIEWS] += sign * other[VIEWS]
        row[CLICKS] += sign * other[CLICKS]
        row[AWAITED] += sign * other[AWAITED] * left_after(age, AWAITED_HALF_LIFE)
        sums.add_scaled(row[BLOCKS:], other[BLOCKS:weighted_end], sign * left_after(age, half_life))
        sums.add_scaled(row[weighted_end:], other[weighted_end:], sign)


@vector_kernel
def write_current(
    rows: Floats, half_life: float, clock: int, mean_delay: float, terms: int, current: Floats
) -> None:
    """The weighted sums, decayed to `clock`, less the views whose clicks have yet to come."""
    late_share = min(mean_delay * np.log(2.0) / AWAITED_HALF_LIFE, 1.0)
    for at in range(len(rows)):
        row, age = rows[at], clock - rows[at, TIME]
        share = left_after(age, half_life)
        awaited = late_share * row[AWAITED] * left_after(age, AWAITED_HALF_LIFE)
        settled = 1.0 - min(max(awaited / (share * row[BLOCKS + terms - 1] + 1e-9), 0.0), 0.8)
        for column in range(current.shape[1]):
            current[at, column] = row[BLOCKS + column] * share * (settled if column < terms else 1)
