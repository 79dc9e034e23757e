"""What each part of blend earns: clicks without it, against clicks with it.

    python -m benchmarks.ablation [--worlds tuning] [--seeds 10] [--ranklens events.jsonl.gz]

Figures are percentages, paired by seed, with 95% intervals. Worlds are simulated.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from banditstream import Recommender
from banditstream.engine.recipe import Recipe
from banditstream.simulation import World, simulate
from banditstream.simulation.comparison import estimate, find_worlds
from benchmarks.ranklens import Ranklens

WITHOUT = {
    "passing interest": Recipe(fast_scale=0.0),
    "lasting taste": Recipe(slow_scale=0.0),
    "leanings": Recipe(leanings=False),
    "eagerness": Recipe(minds_eagerness=False),
    "learned trust": Recipe(learned_trust=False),
    "the shared model": Recipe(shared_spread=1e-3),
    "bends": Recipe(bends=False),
    "the bonus": Recipe(bound_width=0.0),
    "a bonus that ends with the article": Recipe(minds_expiry=False),
    "order by the mean": Recipe(best_first=False),
    "slot weights": Recipe(learned_slots=False),
    "age weights": Recipe(learned_ages=False),
    "repeat weights": Recipe(learned_repeats=False),
    "awaited clicks": Recipe(awaits_clicks=False),
    "the draw": Recipe(draw_width=0.0),
    "variety": Recipe(variety=1.0),
    "held slots": Recipe(streak_share=0.0),
}


def simulated(world: World, recipe: Recipe, seed: int) -> float:
    recommender = Recommender(world.settings(seed=seed), recipe)
    return simulate(world, recommender, seed).expected_clicks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--worlds", default="tuning", help="names, tuning or reporting")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--ranklens", type=Path, help="adds a column, learning every 8 lists")
    parser.add_argument("--parts", nargs="+", default=list(WITHOUT), choices=WITHOUT)
    options = parser.parse_args()
    trials: dict[str, Callable[[Recipe, int], float]] = {
        world.name: partial(simulated, world) for world in find_worlds(options.worlds.split(","))
    }
    if options.ranklens:
        log = Ranklens(options.ranklens)
        trials["Ranklens"] = lambda recipe, seed: log.score(
            Recommender(log.settings(seed), recipe), seed, batch=8
        )

    def clicks(recipe: Recipe) -> np.ndarray:
        return np.array([[run(recipe, s) for s in range(options.seeds)] for run in trials.values()])

    whole = clicks(Recipe())
    print(f"| Without | {' | '.join(trials)} | mean |\n|{'---|' * (len(trials) + 2)}")
    for part in options.parts:
        changes = 100 * (clicks(WITHOUT[part]) / whole - 1)
        cells = [estimate(row.tolist()).show(".1f") for row in [*changes, changes.mean(axis=0)]]
        print(f"| {part} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
