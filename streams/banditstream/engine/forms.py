"""Ranked lists in the form that their reader needs: JSON for Kafka and HTTP, objects for Python."""

from collections.abc import Callable, Sequence
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from banditmodels.compiled import Ints
from banditstream.engine.choice import Askers, Picks
from banditstream.engine.pools import Pool
from banditstream.engine.rendering import Lists, decimals_of, frame_of, quoted, render
from banditstream.engine.variants import Variant
from banditstream.events import Item, Recommendation


class Ranked(NamedTuple):
    users: Sequence[str]
    askers: Askers
    valid_until: Ints
    picks: Picks
    pool: Pool
    variant: Variant
    id_suffix: str


type Form[L] = Callable[[Ranked], list[L]]


def as_json(ranked: Ranked) -> list[bytes]:
    users, askers, valid_until, picks, pool, variant, id_suffix = ranked
    heads = quoted(users), askers.seeds, askers.nows, valid_until
    lists = Lists(*heads, picks.counts, picks.members, picks.scores)
    return render(lists, pool.quoted_ids, frame_of(variant, id_suffix))


def as_objects(ranked: Ranked) -> list[Recommendation]:
    """Equal to what decoding `as_json` gives."""
    users, askers, valid_until, picks, pool, variant, id_suffix = ranked
    names = askers.seeds.astype(">i8").tobytes().hex(" ", 8).split()
    return list(
        map(
            Recommendation,
            [name + id_suffix for name in names],
            users,
            askers.nows.tolist(),
            valid_until.tolist(),
            repeat(variant.policy),
            _items(picks, pool, decimals_of(variant)),
            repeat(variant.name),
        )
    )


def _items(picks: Picks, pool: Pool, decimals: int) -> list[list[Item]]:
    picked = np.arange(picks.members.shape[1]) < picks.counts[:, None]
    scores = picks.scores[picked].round(decimals)
    scores[~np.isfinite(scores)] = 0
    # In one long list, they would all be walked by the garbage collector.
    items = map(Item, pool.ids[picks.members[picked]], scores.data, strict=True)
    return [list(islice(items, count)) for count in picks.counts.tolist()]
