"""Readers lean toward high or low values of a numeric feature, and click more or less readily."""

import random

import numpy as np
import pytest

from banditstream import Recommender, Settings, limits
from banditstream.engine.recipe import Recipe
from tests.support.driver import Driver
from tests.support.events import (
    MINUTE,
    T0,
    article,
    click,
    explained,
    ids,
    impression,
    started,
    user_event,
)

FEATURES = {"article_features": ["price", "weight"]}
GOODS = [article(n, "goods", features={"price": n, "weight": n * 37 % 100}) for n in range(100)]


def visits(chance, readers=200, count=12):
    generator = random.Random(0)
    for visit in range(count):
        events = []
        for reader in range(readers):
            items = generator.sample(range(100), 5)
            hits = [item for item in items if generator.random() < chance(reader, item)]
            events.append(impression(reader, visit, items, visit))
            events += [click(reader, item, visit, visit) for item in hits]
        yield events


def odd_readers_pay_more(reader, price):
    return 0.004 * (price if reader % 2 else 99 - price)


def shop(chance, **settings):
    recommender = started(GOODS, **FEATURES, **settings)
    for events in visits(chance):
        recommender.learn(events)
    return recommender


def mean_price(recommender, readers):
    return np.mean([int(name) for r in readers for name in ids(recommender.recommend(r))])


def test_lists_follow_a_readers_price_range_and_not_a_feature_that_nobody_minds():
    recommender = shop(odd_readers_pay_more)
    assert mean_price(recommender, range(1, 200, 2)) > 70
    assert mean_price(recommender, range(0, 200, 2)) < 30
    price, weight = recommender.site.model.beliefs.leaning_trusts
    assert price > 0.5 and weight < 0.15


def test_clicking_more_on_everything_is_no_leaning():
    recommender = shop(lambda reader, price: (0.1 + price / 200) * (1 if reader % 2 else 0.2))
    assert recommender.site.model.beliefs.leaning_trusts.max() < 0.15


def test_a_landing_click_leans_a_new_visitors_list_and_follows_them_to_their_account():
    recommender = shop(odd_readers_pay_more)
    recommender.ingest([click("rich", 99, at=MINUTE), click("thrifty", 0, at=MINUTE)])
    assert mean_price(recommender, ["rich"]) > mean_price(recommender, ["thrifty"]) + 20
    before = mean_price(recommender, ["rich"])
    recommender.ingest([user_event("rich", 2 * MINUTE, merge_into="account")])
    assert mean_price(recommender, ["account"]) == pytest.approx(before, abs=8)


def test_an_explanation_gives_the_leaning_and_no_category_for_it():
    user = explained(shop(odd_readers_pay_more), "1")
    assert [entry["category"] for entry in user["categories"]] == ["goods"]
    first = user["items"][0]
    parts = first["parts"]
    assert parts["leaning"] > 1.1
    assert parts["affinity"] == pytest.approx(parts["slow"] * parts["fast"] * parts["leaning"], 0.1)
    assert first["score"] == pytest.approx(parts["mean"] * parts["affinity"] * parts["discount"])


def test_trust_in_leanings_survives_a_restart():
    driver = Driver(GOODS, **FEATURES)
    for minute, events in enumerate(visits(odd_readers_pay_more), start=1):
        driver.commit(events, T0 + minute * MINUTE)
        driver = Driver(GOODS, driver.store.rows, **FEATURES)
        driver.share()
    assert driver.site.model.beliefs.leaning_trusts[0] > 0.5


def test_many_features_and_pending_joins_leave_the_totals_exact():
    names = [f"f{n}" for n in range(limits.LEANING_FEATURES + 4)]
    generator = random.Random(0)
    goods = [article(n, features={name: generator.random() for name in names}) for n in range(100)]
    recommender = started([*goods, click("bot", 0)], article_features=names)
    recommender.ingest([impression("bot", n, [n % 100], n) for n in range(3000)])
    recommender.ingest([click("bot", n % 100, n, n) for n in range(3000)])
    assert len(recommender.site.model.beliefs.leaning_trusts) == limits.LEANING_FEATURES
    assert (recommender.totals().views, recommender.totals().clicks) == (3000, 3000)


def test_an_article_is_blamed_less_for_viewers_who_never_click():
    def blame(recipe):
        recommender = Recommender(Settings(**FEATURES), recipe)
        recommender.ingest([*GOODS, article("unlucky", "other"), article("unseen", "third")])
        for events in visits(lambda reader, _: 0.6 * (reader % 2)):
            recommender.learn(events)
        recommender.learn([impression(r, "last", ["unlucky"], 99) for r in range(0, 60, 2)])
        unseen, unlucky = recommender.recommend("new", candidates=["unlucky", "unseen"]).items
        assert unlucky.article_id == "unlucky"
        return 1 - unlucky.score / unseen.score

    assert blame(Recipe()) < 0.7 * blame(Recipe(minds_eagerness=False))
