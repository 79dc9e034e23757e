"""A user's counts by category: how they fade, and the affinity that they stand for."""

from typing import Any, NamedTuple

from banditmodels import affinity
from banditmodels.compiled import Floats, Ints, kernel, step
from banditstream import limits
from banditstream.engine.keys import Lookup
from banditstream.engine.profile import CATEGORIES, Profile, find_category
from banditstream.engine.recipe import Recipe

_NOTHING = 1e-6
LOW, HIGH, TRUST = range(3)  # A numeric feature's keys: two in users' rows, one in the census.


class Beliefs(NamedTuple):
    """What the catalogue and the model hold, as kernels read it."""

    articles: Lookup
    article_categories: Ints  # Positions in `categories`; -1 ends a row.
    article_means: Floats  # Times a context, the click rate relative to the site's.
    article_ages: Ints  # Bands.
    article_levels: Floats  # A column for each numeric feature on which users may lean.
    leaning_keys: Ints
    leaning_trusts: Floats
    categories: Lookup
    priors: Floats  # Each category's Beta (a, b).
    slot_weights: Floats
    repeat_weights: Floats
    age_weights: Floats
    rate: float
    slow_trust: float
    fast_trust: float
    slow_half_life: float
    fast_half_life: float
    recipe: Recipe


@step
def left_after(elapsed: float, half_life: float) -> float:
    return 1.0 if elapsed <= 0 else 2.0 ** (-elapsed / half_life)


@step
def _faded(count: float, share: float) -> float:
    return count * share if count * share > _NOTHING else 0.0


@kernel
def advance(profile: Profile, beliefs: Beliefs, time: int) -> None:
    """Decay the counts to a later time. Priors are not stored here, so they never fade."""
    head = profile.head[0]
    if time <= head.time:
        return
    slow = left_after(time - head.time, beliefs.slow_half_life)
    fast = left_after(time - head.time, beliefs.fast_half_life)
    head.time = time
    for at in range(profile.counts[CATEGORIES]):
        counts = profile.categories[at]
        counts.views = _faded(counts.views, slow)
        counts.clicks = _faded(counts.clicks, slow)
        counts.expected = _faded(counts.expected, slow)
        counts.fast_clicks = _faded(counts.fast_clicks, fast)
        counts.fast_expected = _faded(counts.fast_expected, fast)


@kernel
def category_at(profile: Profile, key: int) -> int:
    """Where the category's counts are. In a full row it replaces the one that says least."""
    known = find_category(profile, key)
    if known >= 0:
        return known
    count = profile.counts[CATEGORIES]
    place = int(count)
    if count < limits.USER_CATEGORIES:
        profile.counts[CATEGORIES] += 1
    else:
        least = 1e30
        for at in range(count):
            evidence = profile.categories[at].clicks + profile.categories[at].expected
            if evidence < least:
                place, least = at, evidence
    counts = profile.categories[place]
    counts.key = key
    counts.views = counts.clicks = counts.expected = 0.0
    counts.fast_clicks = counts.fast_expected = 0.0
    return place


@kernel
def credit_click(profile: Profile, beliefs: Beliefs, article: int, time: int) -> None:
    age = profile.head[0].time - time
    slow, fast = left_after(age, beliefs.slow_half_life), left_after(age, beliefs.fast_half_life)
    for category in beliefs.article_categories[article]:
        if category < 0:
            break
        counts = profile.categories[category_at(profile, beliefs.categories.keys[category])]
        counts.clicks += slow
        counts.fast_clicks += fast
    for feature in range(len(beliefs.leaning_keys)):
        keys, level = beliefs.leaning_keys[feature], beliefs.article_levels[article, feature]
        profile.categories[category_at(profile, keys[LOW])].clicks += slow * (1 - level)
        profile.categories[category_at(profile, keys[HIGH])].clicks += slow * level


@step
def ratios(counts: Any, beliefs: Beliefs, category: int) -> tuple[float, float]:
    """Lasting taste, and passing interest on top of it."""
    shape = affinity.slow_shape(beliefs.priors[category, 0])
    slow = affinity.ratio(shape, counts.clicks, counts.expected)
    usual = counts.fast_expected * affinity.trusted(slow, beliefs.slow_trust)
    return slow, affinity.ratio(beliefs.recipe.fast_shape, counts.fast_clicks, usual)
