"""Hybrid against disjoint LinUCB when they learn from 1% of a simulated random log.

As in Li et al. (2010), the log spans a week, and each is first tuned on other logs. Those have a
tenth of the traffic and a tenth of it is learned from, which is as much data for less work.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np
from replay_accuracy import replay
from scipy import stats
from threadpoolctl import threadpool_limits

from banditstream.offline.evaluation.plan import Plan
from banditstream.offline.evaluation.trials import DEPLOYMENT, LEARNING
from banditstream.simulation import WORLDS, World

MODELS = "linucb", "linucb-hybrid"
ALPHAS, RIDGES = (0.01, 0.05, 0.2), (1, 10, 100, 1000)
TUNING_SEEDS = range(1000, 1010)


def lifts(
    world: World, policies: list[str], share: float, seeds: Iterable[int]
) -> dict[tuple[str, str], np.ndarray]:
    """By policy and bucket, each seed's click rate relative to random."""
    # No reruns: the spread between the seeds holds the luck of learning.
    batch = world.impressions // 400
    plan = Plan(policies, shares=[share], reruns=0, batch=batch, assume_random=True)
    results = [result for seed in seeds for result in replay(world, seed, plan).results]
    return {
        place: np.array([r.relative.value for r in results if (r.label, r.bucket) == place])
        for place in product(policies, (LEARNING, DEPLOYMENT))
    }


def tuned(world: World, model: str) -> str:
    grid = [f"{model}:alpha={alpha}:ridge={ridge}" for alpha, ridge in product(ALPHAS, RIDGES)]
    found = lifts(world, grid, 10, TUNING_SEEDS)
    means = {policy: found[policy, DEPLOYMENT].mean() for policy in grid}
    print("\n".join(f"tuning {policy:40} {mean:.2f}" for policy, mean in means.items()), flush=True)
    return max(grid, key=means.__getitem__)


def compare(world: World, policies: list[str], seeds: int) -> None:
    found = lifts(world, policies, 1, range(seeds))
    print(f"1% of {world.impressions:,} impressions, mean of {seeds} seeds")
    for bucket in LEARNING, DEPLOYMENT:
        disjoint, hybrid = (found[policy, bucket] for policy in policies)
        low, high = stats.ttest_rel(hybrid, disjoint).confidence_interval()
        print(
            f"{bucket:11} disjoint {disjoint.mean():.2f}  hybrid {hybrid.mean():.2f}  gap "
            f"{low:.2f} to {high:.2f}  hybrid ahead in {(hybrid > disjoint).sum()} seeds"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--impressions", type=int, default=700_000)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    world = replace(WORLDS["portal"].resized(arguments.impressions), hours=24 * arguments.days)
    policies = [tuned(world.resized(world.impressions // 10), model) for model in MODELS]
    print("Simulated. Click rate relative to random:", " against ".join(policies))
    compare(world, policies, arguments.seeds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
