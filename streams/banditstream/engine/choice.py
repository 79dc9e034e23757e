"""What the selection kernels read and write."""

from typing import NamedTuple

import numpy as np

from banditmodels.compiled import Floats, Ints
from banditmodels.tournament import Tournament
from banditstream.engine.interests import Beliefs
from banditstream.engine.pools import Members
from banditstream.engine.profile import Profile, Rows

BLEND, THOMPSON, BOUND, RANDOM = range(4)
SLOW, FAST, DRAWN, DISCOUNT, TAKEN, A, B, FACTORS = range(8)
LEAST_BOUND = np.float32(0.01)


class Rules(NamedTuple):
    method: int
    draw_width: float
    variety_from: float  # Once a list has this many articles of a category,
    variety: float  # each further one is worth this share of the last.
    per_category: int
    most_views: int
    excluded: Ints


class Askers(NamedTuple):
    rows: Rows
    seeds: Ints
    nows: Ints
    fade_to: Ints


class Picks(NamedTuple):
    members: Ints
    scores: Floats
    counts: Ints
    capped: Ints  # Whether a category's cap turned an article away.


class Choice(NamedTuple):
    members: Members
    beliefs: Beliefs
    rules: Rules
    profile: Profile
    tournament: Tournament
    factors: Floats  # By category. Afterwards it holds the last user's.
    leanings: Floats
    weights: Floats  # By group.
    member_weights: Floats
    spare_keys: Ints
    picks: Picks
