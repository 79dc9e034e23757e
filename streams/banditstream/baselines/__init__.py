"""The baselines and the engine's policies, by name. None needs the `offline` extra."""

import math
from typing import Any

import banditstream
from banditstream.baselines.exp4 import Exp4
from banditstream.baselines.greedy import EpochGreedy, EpsilonGreedy
from banditstream.baselines.hindsight import LogSummary, Omniscient
from banditstream.baselines.linrel import LinRel
from banditstream.baselines.popularity import MostRead, Popularity
from banditstream.baselines.thompson import ArticleThompson
from banditstream.baselines.ucb import Ucb
from banditstream.baselines.uniform import Random, Uniform
from banditstream.errors import UserError
from banditstream.policy import Policy
from banditstream.settings import HOUR, Settings, load_settings

__all__ = ["NEEDS_PRIOR", "PARAMETERS", "POLICY_NAMES", "LogSummary", "make_policy"]

ENGINE_POLICIES = ("blend", "thompson", "linucb", "linucb-hybrid")

# Each policy's own parameters, with their defaults. Any setting is a parameter too.
PARAMETERS: dict[str, dict[str, float]] = {
    **{name: {} for name in ENGINE_POLICIES},
    "random": {},
    "uniform": {},
    "popularity": {"half_life": 6 * HOUR, "prior_clicks": 2.0},
    "most-read": {"half_life": HOUR},
    "omniscient": {},
    "article-thompson": {"prior_clicks": 2.0},
    "egreedy": {"epsilon": 0.1},
    "egreedy-warm": {"epsilon": 0.1},
    "egreedy-seg": {"epsilon": 0.1},
    "egreedy-disjoint": {"epsilon": 0.1},
    "egreedy-hybrid": {"epsilon": 0.1},
    "ucb": {},
    "ucb-warm": {},
    "ucb-seg": {},
    "epoch-greedy": {"exploitation": 0.1},
    "linrel": {},
    "exp4": {"gamma": 0.1},
}
POLICY_NAMES = tuple(PARAMETERS)
NEEDS_PRIOR = frozenset({"omniscient", "egreedy-warm", "ucb-warm"})


def make_policy(
    name: str, settings: Settings, prior: LogSummary | None = None, **parameters: Any
) -> Policy:
    """A new policy. Those in `NEEDS_PRIOR` take a `LogSummary` that has already read a log.

    For `omniscient` that is the log on which it is judged; for a warm start, an earlier one.
    """
    if name not in PARAMETERS:
        raise UserError(f"unknown policy {name!r}; choose from {', '.join(POLICY_NAMES)}")
    if name in NEEDS_PRIOR and prior is None:
        raise UserError(f"the policy {name} needs a prior pass over a log")
    own = dict(PARAMETERS[name])
    for key, value in parameters.items():
        if key in own:
            own[key] = _checked(key, value)
        elif key in Settings.model_fields:
            settings = load_settings(dict(settings) | {key: value})
        else:
            takes = " or ".join([*own, "a setting"])
            raise UserError(f"the policy {name} has no parameter {key!r}; it takes {takes}")
    return _build(name, settings, prior if name in NEEDS_PRIOR else None, own)


def _build(
    name: str, settings: Settings, prior: LogSummary | None, own: dict[str, float]
) -> Policy:
    if name in ENGINE_POLICIES:
        return _engine(name, settings)
    match name:
        case "random":
            return Random(settings)
        case "uniform":
            return Uniform(settings)
        case "popularity":
            return Popularity(settings, **own)
        case "most-read":
            return MostRead(settings, **own)
        case "omniscient" if prior:
            return Omniscient(settings, prior)
        case "article-thompson":
            return ArticleThompson(settings, **own)
        case "ucb" | "ucb-warm" | "ucb-seg":
            return Ucb(settings, name == "ucb-seg", prior)
        case "egreedy" | "egreedy-warm" | "egreedy-seg":
            return EpsilonGreedy(settings, Ucb(settings, name == "egreedy-seg", prior), **own)
        case "egreedy-disjoint":
            return EpsilonGreedy(settings, _engine("linucb", settings), **own)
        case "egreedy-hybrid":
            return EpsilonGreedy(settings, _engine("linucb-hybrid", settings), **own)
        case "epoch-greedy":
            return EpochGreedy(settings, _engine("linucb", settings), **own)
        case "linrel":
            return LinRel(settings)
        case _:
            return Exp4(settings, **own)


def _engine(name: str, settings: Settings) -> Policy:
    # Through the package, which loads the engine and numba only on demand.
    return banditstream.Recommender(settings.model_copy(update={"policy": name, "variants": []}))


def _checked(name: str, value: Any) -> float:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if name == "epsilon":
        valid, wanted = 0 <= number <= 1, "from 0 to 1"
    elif name == "gamma":
        valid, wanted = 0 < number <= 1, "above 0 and at most 1"
    else:
        valid, wanted = 0 < number < math.inf, "above 0"
    if not valid:
        raise UserError(f"bad parameter {name} = {value!r}: give a number {wanted}")
    return number
