"""What the views of one impression were expected to bring, and the counts that follow from it.

expected clicks = site rate × article × age × slot × repeat × taste × interest × leaning

Each factor is learned from clicks over what the other factors expect. An article's exposure also
allows for how eagerly its viewers click.
"""

from banditmodels import affinity, calibration
from banditmodels.compiled import Floats, Ints, kernel, step
from banditstream.engine import interests, leanings
from banditstream.engine.interests import Beliefs, left_after
from banditstream.engine.keys import find
from banditstream.engine.profile import CATEGORIES, Profile, note_view, recent_views

EXPOSURE, REPEATS, AGE, SLOW_LIFT, FAST_LIFT = range(5)
_ARTICLE, _PLAIN, _SLOW, _FAST, _BUT_SLOW, _BUT_FAST, _BUT_LEANING, ROWS = range(5, 13)
_EAGERNESS_SHAPE = 8.0


@kernel
def count_views(
    beliefs: Beliefs,
    profile: Profile,
    items: Ints,
    context: Floats,
    age: int,
    evidence: Floats,
    views: Floats,
    own_leanings: Floats,
) -> None:
    """`views` gets a column for each item. `age` is by how much the user's row is later."""
    count = len(items)
    slow_share = left_after(age, beliefs.slow_half_life)
    fast_share = left_after(age, beliefs.fast_half_life)
    leanings.read(profile, beliefs, own_leanings)
    eagerness = _eagerness(beliefs, profile)
    for item in range(count):
        article, slot = find(beliefs.articles, items[item]), min(item, calibration.SLOTS - 1)
        repeats = min(recent_views(profile, items[item]), calibration.REPEATS - 1)
        slow, fast = _mean_ratios(beliefs, profile, article)
        taste = affinity.trusted(slow, beliefs.slow_trust)
        interest = affinity.trusted(fast, beliefs.fast_trust)
        seen, fresh = beliefs.slot_weights[slot], beliefs.repeat_weights[repeats]
        leaning = leanings.factor(beliefs, own_leanings, article)
        rate, personal = _rate(beliefs, article, context), taste * interest * leaning
        band = beliefs.article_ages[article] if article >= 0 else 0
        young = beliefs.age_weights[band]
        evidence[calibration.FIRST_SLOT + slot, 1] += rate * personal * fresh * young
        evidence[calibration.FIRST_REPEAT + repeats, 1] += rate * personal * seen * young
        evidence[calibration.FIRST_AGE + band, 1] += rate * personal * seen * fresh
        view = views[:, item]
        view[_ARTICLE], view[REPEATS], view[_SLOW], view[_FAST] = article, repeats, slow, fast
        view[_PLAIN] = rate * seen * fresh * young
        view[EXPOSURE] = seen * fresh * young * personal * eagerness
        view[AGE], view[_BUT_LEANING] = band, view[_PLAIN] * taste * interest
        view[_BUT_SLOW] = view[_PLAIN] * interest * leaning
        view[_BUT_FAST] = view[_PLAIN] * taste * leaning
    calibration.expect_lifts(
        evidence, calibration.SLOW, views[_SLOW][:count], views[_BUT_SLOW], views[SLOW_LIFT]
    )
    calibration.expect_lifts(
        evidence, calibration.FAST, views[_FAST][:count], views[_BUT_FAST], views[FAST_LIFT]
    )
    articles, plain = views[_ARTICLE][:count], views[_PLAIN]
    leanings.count_views(
        profile, beliefs, articles, plain, views[_BUT_LEANING], slow_share, own_leanings
    )
    for item in range(count):
        note_view(profile, items[item])
        if views[_ARTICLE, item] < 0:
            continue
        for category in beliefs.article_categories[int(views[_ARTICLE, item])]:
            if category >= 0:
                at = interests.category_at(profile, beliefs.categories.keys[category])
                counts = profile.categories[at]
                counts.views += slow_share
                counts.expected += slow_share * views[_PLAIN, item]
                counts.fast_expected += fast_share * views[_PLAIN, item]


@step
def _eagerness(beliefs: Beliefs, profile: Profile) -> float:
    """A user who clicks on everything, or on nothing, says less about an article."""
    clicks = expected = 0.0
    for at in range(profile.counts[CATEGORIES] if beliefs.recipe.minds_eagerness else 0):
        if profile.categories[at].views:  # A leaning's two ends have none, and would count twice.
            clicks += profile.categories[at].clicks
            expected += profile.categories[at].expected
    whole = affinity.ratio(_EAGERNESS_SHAPE, clicks, expected)
    return whole / affinity.trusted(whole, min(beliefs.slow_trust, 1.0))  # Taste holds that much.


@step
def _rate(beliefs: Beliefs, article: int, context: Floats) -> float:
    if article < 0:
        return beliefs.rate
    appeal = 0.0
    for column in range(len(context)):
        appeal += beliefs.article_means[article, column] * context[column]
    return min(beliefs.rate * max(appeal, affinity.LEAST_FACTOR), 1.0)


@step
def _mean_ratios(beliefs: Beliefs, profile: Profile, article: int) -> tuple[float, float]:
    count, slow, fast = 0, 0.0, 0.0
    for at in range(beliefs.article_categories.shape[1] if article >= 0 else 0):
        category = beliefs.article_categories[article, at]
        if category >= 0:
            counts = profile.categories[
                interests.category_at(profile, beliefs.categories.keys[category])
            ]
            lasting, passing = interests.ratios(counts, beliefs, category)
            count, slow, fast = count + 1, slow + lasting, fast + passing
    return (slow / count, fast / count) if count else (1.0, 1.0)
