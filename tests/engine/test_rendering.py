"""The kernel's JSON, read by Python's own parser, and the objects that stand in for it."""

import json
import random

import msgspec
import numpy as np
import pytest

from banditstream import Recommender, Settings
from banditstream.engine.rendering import Lists, frame_of, quoted, render
from banditstream.engine.variants import Variant
from banditstream.events import LATEST_TIME, Recommendation
from tests.support.events import catalogue, click, crowd

AWKWARD = ['"', "\\", '\\"', "\n", "\r", "\0", ",", "]", "記", "😀", "\u2028", "a"]


def one_list(scores, policy):
    heads = quoted(["u"]), *np.zeros((3, 1), np.int64), np.array([len(scores)])
    lists = Lists(*heads, np.zeros((1, len(scores)), np.int64), np.array([scores]))
    [made] = render(lists, quoted(["a"]), frame_of(Variant(None, policy, 1.0), ""))
    return json.loads(made, parse_constant=pytest.fail)


@pytest.mark.parametrize("seed", range(5))
def test_any_text_stays_text(seed):
    generator = random.Random(seed)
    names = [
        "".join(generator.choices(AWKWARD, k=generator.choice([1, 3, 256]))) for _ in range(40)
    ]
    users, articles, variant = names[:9], names[9:], Variant(names[0], "random", 1.0)
    arrays = np.random.default_rng(seed)
    seeds, times = arrays.integers(-(2**63), 2**63, 9), arrays.integers(LATEST_TIME, size=9)
    members, scores = arrays.integers(len(articles), size=(9, 8)), arrays.random((9, 8))
    lists = Lists(quoted(users), seeds, times, times + 1, np.arange(9), members, scores)
    made = list(map(json.loads, render(lists, quoted(articles), frame_of(variant, "-uniform"))))
    names = {each.pop("recommendation_id") for each in made}
    assert len(names) == 9 and all(name[16:] == "-uniform" for name in names)
    assert made == [
        {
            "user_id": users[user],
            "ts": times[user],
            "valid_until": times[user] + 1,
            "policy": "random",
            "items": [
                {"article_id": articles[member], "score": pytest.approx(score, abs=6e-7)}
                for member, score in zip(members[user, :user], scores[user], strict=False)
            ],
            "variant": variant.name,
        }
        for user in range(9)
    ]


def test_scores_of_any_size_keep_their_value():
    scores = [sign * 9.87654321 * 10.0**power for power in range(-15, 290) for sign in (1, -1)]
    scores += [0.0, 0.9999999999999, 1.0, 10.0]
    read = [item["score"] for item in one_list(scores, "linucb")["items"]]
    assert read == pytest.approx(scores, rel=1e-12, abs=1e-12)


def test_a_list_is_valid_json_whatever_its_scores():
    made = one_list([np.nan, np.inf, -np.inf], "blend")
    assert [item["score"] for item in made["items"]] == [0, 0, 0] and "variant" not in made


@pytest.mark.parametrize("top_k", [1, 10, 200])
def test_python_gets_the_same_lists_as_kafka(top_k):
    settings = {"top_k": top_k, "variants": ["blend", "thompson", "linucb", "random"]}
    events = [*catalogue(), *crowd(5, size=60), click("é\n", "c1-1")]
    objects = Recommender(Settings(**settings)).ingest(events)
    texts = Recommender(Settings(**settings)).ingest_to_json(events)
    assert {made.policy for made in objects} == set(settings["variants"])
    assert objects == [msgspec.json.decode(text, type=Recommendation) for text in texts]
