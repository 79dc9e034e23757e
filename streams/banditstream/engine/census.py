"""Moments over all users, by category (for the priors) and by variant (for experiments).

When a row changes, its old part is taken out and its new part is added. The same table holds
the evidence for leanings, by feature.
"""

import numpy as np

from banditmodels import beta, lift
from banditmodels.compiled import Floats, Ints, kernel, step
from banditstream.engine.keys import Lookup, find_or_add, new_slots
from banditstream.engine.profile import CATEGORIES, Profile, Rows, load

WIDTH = max(beta.MOMENTS, lift.MOMENTS)


def census_change(profile: Profile, old: Rows, new: Rows) -> tuple[Ints, Floats]:
    room, count = 256, -1
    while count < 0:
        lookup, amounts = Lookup(new_slots(room), np.empty(room, np.int64)), np.zeros((room, WIDTH))
        count = _count(profile, old, -1.0, lookup, amounts, 0)
        count = count if count < 0 else _count(profile, new, 1.0, lookup, amounts, count)
        room *= 8
    return lookup.keys[:count], amounts[:count]


@step
def _has_room(lookup: Lookup, count: int, profile: Profile) -> bool:
    return bool(count + profile.counts[CATEGORIES] < len(lookup.keys))


@kernel
def _count(
    profile: Profile, rows: Rows, sign: float, lookup: Lookup, amounts: Floats, count: int
) -> int:
    """The number of keys so far, or -1 if they do not fit."""
    for start in rows.starts:
        load(profile, rows.words, start)
        if not _has_room(lookup, count, profile):
            return -1
        for category in range(profile.counts[CATEGORIES]):
            counts = profile.categories[category]
            at = find_or_add(lookup, int(counts.key), count)
            count = max(count, at + 1)
            beta.add_moments(amounts[at], float(counts.views), float(counts.clicks), sign)
        head = profile.head[0]
        if head.variant_views or head.variant_clicks:
            at = find_or_add(lookup, head.variant, count)
            count = max(count, at + 1)
            lift.add_user(amounts[at], float(head.variant_views), float(head.variant_clicks), sign)
    return count
