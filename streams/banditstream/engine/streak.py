"""Two clicks running in an ignored category hold slots for it, whatever the model has learned."""

import math

from banditmodels import affinity
from banditmodels.compiled import step
from banditstream.engine.choice import (
    THOMPSON,
    Choice,
)
from banditstream.engine.keys import find
from banditstream.engine.profile import MARKS, find_category


@step
def streak_of(choice: Choice, k: int) -> tuple[int, int]:
    """A category that the user's last two clicks share, and the slots that it is owed."""
    profile, beliefs = choice.profile, choice.beliefs
    last = before = -1
    for at in range(profile.counts[MARKS] if choice.rules.method <= THOMPSON else 0):
        if profile.marks[at].clicked:
            if last < 0 or profile.marks[at].second >= profile.marks[last].second:
                last, before = at, last
            elif before < 0 or profile.marks[at].second >= profile.marks[before].second:
                before = at
    if before < 0:
        return -1, 0
    one = find(beliefs.articles, profile.marks[last].key)
    other = find(beliefs.articles, profile.marks[before].key)
    if one < 0 or other < 0:
        return -1, 0
    chosen, shared, ours, theirs = -1, 0, 0, 0
    for at in range(beliefs.article_categories.shape[1]):
        category = beliefs.article_categories[one, at]
        ours += category >= 0
        theirs += beliefs.article_categories[other, at] >= 0
        for also in beliefs.article_categories[other]:
            if category == also >= 0:
                shared += 1
                chosen = category if chosen < 0 and _was_ignored(choice, category) else chosen
    if chosen < 0:
        return -1, 0
    # Articles of several categories say less about any one of them.
    slots = math.ceil(k * beliefs.recipe.streak_share) * (shared * shared / (ours * theirs)) ** 4
    age = profile.head[0].time - 1000.0 * profile.marks[before].second
    return chosen, affinity.streak_slots(slots, age / beliefs.fast_half_life)


@step
def _was_ignored(choice: Choice, category: int) -> bool:
    """Before the visit. A known taste needs no slots held for it."""
    at = find_category(choice.profile, choice.beliefs.categories.keys[category])
    if at < 0:
        return False
    counts = choice.profile.categories[at]
    return bool(counts.clicks - counts.fast_clicks <= 0.5 + 0.75 * counts.expected)
