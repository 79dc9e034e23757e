"""From one user's bounds to their list: affinity, exclusions, pins, variety and caps."""

from typing import Any

from banditmodels import tournament
from banditmodels.bounds import bound
from banditmodels.calibration import REPEATS
from banditmodels.compiled import Floats, Ints, kernel, step
from banditmodels.draws import mix, uniform
from banditmodels.tournament import ORDERS, OUT, key_of
from banditstream.engine import interests, leanings
from banditstream.engine.affinities import mean_factor, weigh_groups
from banditstream.engine.choice import (
    BLEND,
    BOUND,
    DISCOUNT,
    LEAST_BOUND,
    RANDOM,
    TAKEN,
    THOMPSON,
    Askers,
    Choice,
)
from banditstream.engine.keys import find
from banditstream.engine.pools import Members
from banditstream.engine.profile import MARKS, load, recent_views
from banditstream.engine.streak import streak_of


@kernel
def select(choice: Choice, askers: Askers, first: int, means: Floats, variances: Floats) -> None:
    members, keys, picks = choice.members, choice.tournament.keys, choice.picks
    size, k = means.shape[1], picks.members.shape[1]
    for row in range(len(means)):
        user, mean, variance = first + row, means[row], variances[row]
        seed, now = askers.seeds[user], askers.nows[user]
        order = choice.tournament.orders[seed % ORDERS]
        load(choice.profile, askers.rows.words, askers.rows.starts[user])
        interests.advance(choice.profile, choice.beliefs, askers.fade_to[user])
        weigh_groups(choice, seed)
        _write_keys(choice, seed, mean, variance)
        _exclude(choice)
        picks.counts[user] = picks.capped[user] = 0

        for member in members.pins:
            if picks.counts[user] < k and keys[member] != OUT and _is_live(members, member, now):
                _take(choice, user, member, _score(choice, seed, mean, variance, member))
                keys[member] = OUT
        pinned = picks.counts[user]

        category, slots = streak_of(choice, k)
        if slots:
            for member in range(size):
                choice.spare_keys[member] = keys[member]
            _keep_category(choice, category)
            _fill(choice, user, min(pinned + slots, k), seed, now, order, mean, variance)
            for member in range(size):
                keys[member] = choice.spare_keys[member]
            for slot in range(picks.counts[user]):
                keys[picks.members[user, slot]] = OUT
        _fill(choice, user, k, seed, now, order, mean, variance)
        if choice.rules.method == BLEND and choice.beliefs.recipe.best_first:
            _drop_bonuses(choice, user, mean, variance)
        _sort(picks.members[user], picks.scores[user], pinned, picks.counts[user])


@step
def _weighted(choice: Choice, mean: Floats, variance: Floats, member: int) -> Any:
    return max(bound(mean[member], variance[member]), LEAST_BOUND) * choice.member_weights[member]


@step
def _score(choice: Choice, seed: int, mean: Floats, variance: Floats, member: int) -> float:
    if choice.rules.method == RANDOM:
        return uniform(mix(seed, member))
    if choice.rules.method == BOUND:
        return float(bound(mean[member], variance[member]))
    return float(_weighted(choice, mean, variance, member))


@step
def _write_keys(choice: Choice, seed: int, mean: Floats, variance: Floats) -> None:
    """A loop for each method, so that each is vectorised."""
    keys = choice.tournament.keys
    if choice.rules.method == RANDOM:
        for member in range(len(mean)):
            keys[member] = key_of(uniform(mix(seed, member)))
    elif choice.rules.method == BOUND:
        for member in range(len(mean)):
            keys[member] = key_of(bound(mean[member], variance[member]))
    else:
        for member in range(len(mean)):  # A lookup inside the next loop would keep it scalar.
            choice.member_weights[member] = choice.weights[choice.members.groups[member]]
        _lean(choice)
        for member in range(len(mean)):
            keys[member] = key_of(_weighted(choice, mean, variance, member))


@step
def _lean(choice: Choice) -> None:
    own, beliefs, positions = choice.leanings, choice.beliefs, choice.members.positions
    leanings.read(choice.profile, beliefs, own)
    matters = False
    for feature in range(len(own)):
        matters |= own[feature, leanings.SLOPE] * beliefs.leaning_trusts[feature] != 0
    for member in range(len(positions) if matters else 0):
        choice.member_weights[member] *= leanings.factor(beliefs, own, positions[member])


@step
def _put_out(choice: Choice, article: int) -> None:
    member = find(choice.members.lookup, article)
    if member >= 0:
        choice.tournament.keys[member] = OUT


@step
def _exclude(choice: Choice) -> None:
    for at in range(choice.profile.counts[MARKS]):
        mark = choice.profile.marks[at]
        if mark.clicked or mark.views >= choice.rules.most_views:
            _put_out(choice, mark.key)
    for article in choice.rules.excluded:
        _put_out(choice, article)


@step
def _is_live(members: Members, member: int, now: int) -> bool:
    return bool(members.starts[member] <= now < members.ends[member])


@step
def _keep_category(choice: Choice, category: int) -> None:
    members, keys = choice.members, choice.tournament.keys
    for member in range(len(members.groups)):
        inside = False
        for at in range(members.group_categories.shape[1]):
            inside |= members.group_categories[members.groups[member], at] == category
        if not inside:
            keys[member] = OUT


@step
def _take(choice: Choice, user: int, member: int, score: float) -> None:
    picks, slot = choice.picks, choice.picks.counts[user]
    picks.members[user, slot], picks.scores[user, slot] = member, score
    picks.counts[user] += 1
    for category in choice.members.group_categories[choice.members.groups[member]]:
        if category >= 0:
            choice.factors[category, TAKEN] += 1
            if choice.factors[category, TAKEN] >= choice.rules.variety_from:
                choice.factors[category, DISCOUNT] *= choice.rules.variety


@step
def _is_capped(choice: Choice, group: int) -> bool:
    for category in choice.members.group_categories[group]:
        if category >= 0 and choice.factors[category, TAKEN] >= choice.rules.per_category:
            return True
    return False


@kernel
def repeat_weight(choice: Choice, member: int) -> float:
    repeats = recent_views(choice.profile, choice.members.lookup.keys[member])
    return float(choice.beliefs.repeat_weights[min(repeats, REPEATS - 1)])


@kernel
def _fill(
    choice: Choice,
    user: int,
    wanted: int,
    seed: int,
    now: int,
    order: Ints,
    mean: Floats,
    variance: Floats,
) -> None:
    """Greedy, and lazy: an article's discount is charged only once it comes out on top."""
    tree = choice.tournament
    tournament.build(tree, order)
    while choice.picks.counts[user] < wanted:
        member = tournament.best(tree, order)
        if member < 0:
            return
        group, key = int(choice.members.groups[member]), OUT
        if _is_capped(choice, group):
            choice.picks.capped[user] = 1
        elif _is_live(choice.members, member, now):
            discount = mean_factor(choice, group, DISCOUNT, 1.0)
            if choice.rules.method <= THOMPSON:
                discount *= repeat_weight(choice, member)
            score = _score(choice, seed, mean, variance, member) * discount
            if discount < 1.0 and key_of(score) < tree.keys[member]:
                key = key_of(score)
            else:
                _take(choice, user, member, score)
        tournament.update(tree, order, member, key)


@step
def _drop_bonuses(choice: Choice, user: int, mean: Floats, variance: Floats) -> None:
    for slot in range(choice.picks.counts[user]):
        member = choice.picks.members[user, slot]
        upper = max(bound(mean[member], variance[member]), LEAST_BOUND)
        choice.picks.scores[user, slot] *= max(mean[member], LEAST_BOUND) / upper


@step
def _sort(members: Ints, scores: Floats, first: int, end: int) -> None:
    for at in range(first + 1, end):
        while at > first and scores[at] > scores[at - 1]:
            members[at], members[at - 1] = members[at - 1], members[at]
            scores[at], scores[at - 1] = scores[at - 1], scores[at]
            at -= 1
