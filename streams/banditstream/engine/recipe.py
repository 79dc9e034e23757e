"""The constants of `blend`. They are not settings: benchmarks vary them to test each part."""

from typing import NamedTuple


class Recipe(NamedTuple):
    # Articles
    bound_width: float = 0.3  # Scales the bonus.
    minds_expiry: bool = True
    shared_spread: float = 1.0  # Scales the prior of what articles share.
    bends: bool = True  # A numeric feature's effect need not be a straight line.
    minds_eagerness: bool = True
    awaits_clicks: bool = True
    learned_slots: bool = True
    learned_ages: bool = True
    learned_repeats: bool = True

    # Users. A shape is the clicks that a prior is worth.
    fast_shape: float = 0.7
    leanings: bool = True
    learned_trust: bool = True
    slow_scale: float = 1.0
    fast_scale: float = 1.0
    draw_width: float = 0.04  # Of the posterior. A full draw explores more than it repays.

    # Lists. Shares are of a list's length.
    best_first: bool = True  # The bonus earns an article a slot, but not a high one.
    variety_from: float = 0.8
    variety: float = 0.6
    streak_share: float = 0.4
