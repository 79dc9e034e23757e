"""What the engine holds about a user or an article, in plain values."""

from typing import Any

import numpy as np

from banditmodels import beta
from banditstream.engine import article_sums, interests
from banditstream.engine.choice import LEAST_BOUND, THOMPSON
from banditstream.engine.clock import Moment
from banditstream.engine.keys import keys_of
from banditstream.engine.profile import CATEGORIES, MARKS, Profile, gather, opened
from banditstream.engine.ranking import Audience, Query
from banditstream.engine.site import Site

_Z95 = 1.96


def explain_user(site: Site, user: str, row: bytes, moment: Moment) -> dict[str, Any]:
    keys, profile = keys_of([user]), opened(row)
    last_seen = int(profile.head["time"][0])
    interests.advance(profile, site.model.beliefs, moment.latest)
    variant = site.experiment.variants[site.experiment.assign(keys)[0]]
    audience = site.ranker.audience([user], keys, gather([row]), moment)
    marks = profile.marks[: profile.counts[MARKS]]
    clicked = site.catalogue.index.find(marks["key"][marks["clicked"] == 1])
    features = zip(site.user_features.names, audience.contexts[0, :-1].tolist(), strict=True)
    return {
        "user_id": user,
        "last_seen": last_seen,
        "policy": variant.policy,
        "variant": variant.name,
        "features": dict(features),
        "clicked": site.catalogue.ids[clicked[clicked >= 0]].tolist(),
        "categories": _categories(site, profile),
        "items": _items(site, variant.policy, audience),
    }


def _categories(site: Site, profile: Profile) -> list[dict[str, Any]]:
    counts = profile.categories[: profile.counts[CATEGORIES]]
    positions = site.catalogue.category_index.find(counts["key"].astype(np.int64))
    described = []
    for own, position in zip(counts[positions >= 0], positions[positions >= 0], strict=True):
        prior = site.model.beliefs.priors[position].tolist()
        a, b = beta.posterior(prior[0], prior[1], float(own["views"]), float(own["clicks"]))
        described.append(
            {"category": site.catalogue.category_names[position]}
            | {name: float(own[name]) for name in own.dtype.names[1:]}
            | {"prior": {"a": prior[0], "b": prior[1]}, "posterior": {"a": a, "b": b}}
        )
    return sorted(described, key=lambda entry: (-entry["clicks"], -entry["views"]))


def _items(site: Site, policy: str, audience: Audience) -> list[dict[str, Any]]:
    """blend's score is mean * affinity * discount. Affinity is drawn around the other factors."""
    ranker, query = site.ranker, Query(site.settings.top_k)
    pool = ranker.pool_for(policy, audience, query)
    choice = ranker.choose(policy, pool, audience, query)
    bounds = ranker.pools.bounds(pool, policy, query.explore)
    [(_, means, variances)] = bounds.tiles(ranker.contexts_for(policy, audience))
    personal = choice.rules.method <= THOMPSON
    unit = site.model.beliefs.rate if policy == "blend" else 1.0
    items = []
    for slot in range(choice.picks.counts[0]):
        member, score = choice.picks.members[0, slot], float(choice.picks.scores[0, slot])
        group = pool.members.groups[member]
        categories = pool.members.group_categories[group]
        mean, bonus = float(means[0, member]) * unit, abs(float(variances[0, member])) ** 0.5 * unit
        parts = {} if policy == "random" else {"mean": mean, "bonus": bonus}
        if personal:
            factors = choice.factors[categories[categories >= 0]]
            slow, fast = factors[:, :2].mean(axis=0).tolist() if len(factors) else (1.0, 1.0)
            affinity = float(choice.member_weights[member]) / unit
            if len(choice.leanings):
                parts["leaning"] = float(choice.member_weights[member] / choice.weights[group])
            scored = mean if policy == "blend" else mean + bonus
            discount = score / (max(scored, LEAST_BOUND * unit) * affinity or 1.0)
            parts |= {"slow": slow, "fast": fast, "affinity": affinity, "discount": float(discount)}
        items.append(
            {
                "article_id": pool.ids[member],
                "categories": site.catalogue.category_names_of(pool.positions[member]),
                "pinned": bool(member in pool.members.pins),
                "score": score,
                "parts": parts,
            }
        )
    return items


def leading_articles(site: Site, moment: Moment, count: int) -> list[dict[str, Any]]:
    """The live articles with the best click rate, for an average user and slot, with 95% bounds.

    Without the model of `blend`, the rate is that of the article's plain counts.
    """
    catalogue, model = site.catalogue, site.model
    live = np.flatnonzero(catalogue.live(moment.now))
    views, clicks = (
        site.ledger.articles.column(catalogue.index.keys[live], column)
        for column in (article_sums.VIEWS, article_sums.CLICKS)
    )
    if "blend" in model.coefficients:
        rate = model.coefficients["blend"][live, -1] * model.pooled.rate
        margin = _Z95 * np.sqrt(np.abs(model.variances[live])) * model.pooled.rate
    else:
        rate = (clicks + 0.5) / (np.maximum(views, clicks) + 1)
        margin = _Z95 * np.sqrt(rate * (1 - rate) / (views + 1))
    return [
        {
            "article_id": catalogue.ids[live[at]],
            "categories": catalogue.category_names_of(live[at]),
            "views": round(float(views[at])),
            "clicks": round(float(clicks[at])),
            "click_rate": {
                "value": float(rate[at]),
                "low": max(float(rate[at] - margin[at]), 0.0),
                "high": min(float(rate[at] + margin[at]), 1.0),
            },
        }
        for at in np.argsort(margin - rate)[:count].tolist()
    ]
