"""Users' leanings on numeric article features: their counts, their effect, and the test of it.

In a user's row a feature is two categories, low and high. An article is in each by its level.
"""

from banditmodels import affinity, leaning
from banditmodels.compiled import Floats, Ints, step
from banditstream.engine.interests import HIGH, LOW, Beliefs, category_at
from banditstream.engine.profile import Profile, Records, find_category

# A row for each feature: one user's slope, their usual level, and one impression's level.
SLOPE, USUAL, SHOWN, COLUMNS = range(4)
LIFTS, SQUARES = range(2)  # The evidence for trust, as columns of the census.
NOTE_WORDS = 2


@step
def _counts(profile: Profile, key: int) -> tuple[float, float]:
    at = find_category(profile, key)
    if at < 0:
        return 0.0, 0.0
    return float(profile.categories[at].clicks), float(profile.categories[at].expected)


@step
def read(profile: Profile, beliefs: Beliefs, own: Floats) -> None:
    for feature in range(len(own)):
        clicks_low, expected_low = _counts(profile, beliefs.leaning_keys[feature, LOW])
        clicks_high, expected_high = _counts(profile, beliefs.leaning_keys[feature, HIGH])
        own[feature, USUAL] = usual = leaning.usual_level(expected_low, expected_high)
        own[feature, SLOPE] = leaning.slope(clicks_low, clicks_high, usual)


@step
def factor(beliefs: Beliefs, own: Floats, article: int) -> float:
    total = 1.0
    for feature in range(len(own) if article >= 0 else 0):
        distance = beliefs.article_levels[article, feature] - own[feature, USUAL]
        total += beliefs.leaning_trusts[feature] * own[feature, SLOPE] * distance
    return max(total, affinity.LEAST_FACTOR)


@step
def count_views(
    profile: Profile,
    beliefs: Beliefs,
    articles: Floats,
    plain: Floats,
    expected: Floats,
    share: float,
    own: Floats,
) -> None:
    """`plain` is the clicks that the items bring from anyone; `expected` allows for tastes."""
    for feature in range(len(own)):
        low = high = total = total_level = 0.0
        for item in range(len(articles)):
            if articles[item] >= 0:
                level = beliefs.article_levels[int(articles[item]), feature]
                low, high = low + plain[item] * (1 - level), high + plain[item] * level
                total, total_level = total + expected[item], total_level + expected[item] * level
        own[feature, SHOWN] = total_level / (total + 1e-12)
        keys = beliefs.leaning_keys[feature]
        profile.categories[category_at(profile, keys[LOW])].expected += share * low
        profile.categories[category_at(profile, keys[HIGH])].expected += share * high


@step
def write_notes(keys: Ints, own: Floats, notes: Records) -> int:
    """What a join entry must keep for `score_click`, as features. Returns how many."""
    count = 0
    for feature in range(len(own)):
        if own[feature, SLOPE]:
            notes[count].key, notes[count].value = keys[feature, LOW], own[feature, SLOPE]
            notes[count + 1].key, notes[count + 1].value = keys[feature, HIGH], own[feature, SHOWN]
            count += NOTE_WORDS
    return count


@step
def score_click(beliefs: Beliefs, notes: Records, article: int, evidence: Floats) -> None:
    """Add the lift that the slopes foresaw for the article, when its impression was made."""
    for feature in range(len(evidence) if article >= 0 else 0):
        for at in range(len(notes) - 1):
            if notes[at].key == beliefs.leaning_keys[feature, LOW]:
                distance = beliefs.article_levels[article, feature] - notes[at + 1].value
                evidence[feature, LIFTS] += notes[at].value * distance
                evidence[feature, SQUARES] += (notes[at].value * distance) ** 2
