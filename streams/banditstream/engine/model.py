"""From sums to coefficients. What changed is solved at once; what articles share, now and then."""

import numpy as np

from banditmodels import beta, horizon, leaning, linucb, sums
from banditmodels.bounds import one_thread
from banditmodels.calibration import Calibration, age_bands, calibrate
from banditmodels.compiled import Floats, Ints
from banditmodels.pooled import PooledModel
from banditstream.engine import article_sums
from banditstream.engine.catalogue import Catalogue
from banditstream.engine.interests import TRUST, Beliefs
from banditstream.engine.keys import category_keys
from banditstream.engine.leanings import LIFTS, SQUARES
from banditstream.engine.learning import CLICKS, VIEWS
from banditstream.engine.ledger import Ledger
from banditstream.engine.recipe import Recipe
from banditstream.engine.tables import with_room
from banditstream.engine.traits import Scales
from banditstream.events import LATEST_TIME
from banditstream.fitted import load_priors
from banditstream.settings import Settings

REFIT_AFTER = 600_000  # Milliseconds of event time.
_REFIT_GROWTH = 1.02  # Of the views or the clicks.
_FIT_ARTICLES = 4096  # The most viewed ones.
_SOLVED_AT_ONCE = 2**21  # Numbers; it bounds the memory of a refit.
_FILE_PRIOR_WORTH = 50.0  # Pairs of clicks.


class Model:
    def __init__(
        self,
        settings: Settings,
        policies: set[str],
        catalogue: Catalogue,
        ledger: Ledger,
        recipe: Recipe,
    ) -> None:
        self._settings, self._catalogue, self.ledger = settings, catalogue, ledger
        d = ledger.layout.dimensions
        self.recipe, self.pooled = recipe, PooledModel(d, recipe.shared_spread)
        self.coefficients: dict[str, Floats] = {
            name: np.zeros((0, sums.width(d)), np.float32 if name == "blend" else np.float64)
            for name in {"blend" if policy == "thompson" else policy for policy in policies}
            if name != "random"
        }
        self._means: Floats = np.zeros((0, d), np.float32)
        self.variances: Floats = np.zeros(0)  # Of blend's rate for the average user.
        self._stake = horizon.stake_of(np.zeros(0))
        self._ages: Ints = np.zeros(0, np.int8)
        self._scales = Scales(catalogue, bends=False, leanings=False)
        self._levels: Floats = np.zeros((0, 0), np.float32)
        self._leaning_trusts: Floats = np.zeros(0)
        given = load_priors(settings.priors_file) if settings.priors_file else {}
        self._given_keys = category_keys(given)
        self._given_priors = np.array(list(given.values())).reshape(-1, 2)
        self.version = self.fits = 0
        self.clock = self._fitted_at = self._touched = 0
        self._fitted_counts = np.ones(2, np.int64)
        self._numbering = -1
        self._calibration = self._calibrate()
        self._priors = self._fit_priors()
        self.beliefs = self._gather_beliefs()

    def refresh(self, clock: int) -> None:
        catalogue = self._catalogue
        learned = catalogue.index.find(self.ledger.articles.take_dirty())
        changed = np.concatenate([learned[learned >= 0], catalogue.take_changed()])
        renumbered = self._numbering != catalogue.numbering
        if not len(changed) and not len(learned) and not renumbered:
            return
        self.clock = clock
        self._touched += len(changed)
        counts = self.ledger.counters[[VIEWS, CLICKS]] + 1
        growth = (counts / self._fitted_counts).max()
        with one_thread(len(catalogue) * self.ledger.layout.width**2):
            if (
                renumbered
                or self._touched >= 2 * len(catalogue)
                or growth > _REFIT_GROWTH
                or abs(clock - self._fitted_at) >= REFIT_AFTER
            ):
                self._fit(rounds=5 if renumbered or growth > 4 else 1)
                self._numbering, self._touched = catalogue.numbering, 0
                self._fitted_at, self._fitted_counts = clock, counts
                changed = np.arange(len(catalogue))
            elif len(self._priors) <= catalogue.category_index.count:
                self._priors = self._fit_priors()
            self._solve(changed)
        self.beliefs = self._gather_beliefs()
        self.version += 1

    def _fit(self, rounds: int) -> None:
        catalogue = self._catalogue
        self._calibration = self._calibrate()
        self._priors = self._fit_priors()
        self.fits += 1
        if "blend" not in self.coefficients or not len(catalogue):
            return
        self._scales = Scales(catalogue, self.recipe.bends, self.recipe.leanings)
        evidence = self.ledger.census.get(self._scales.leaning_keys[:, TRUST])
        self._leaning_trusts = leaning.trusts(evidence[:, LIFTS], evidence[:, SQUARES])
        self._levels = np.zeros((0, len(evidence)), np.float32)
        positions = np.arange(len(catalogue))
        if len(positions) > _FIT_ARTICLES:
            views = self.ledger.articles.column(catalogue.index.keys, article_sums.VIEWS)
            positions = np.argpartition(-views, _FIT_ARTICLES)[:_FIT_ARTICLES]
        current, traits = self._current(self._sums(positions)), self._scales.traits(positions)
        self._stake = horizon.stake_of(current[:, -1])
        for _ in range(rounds):
            self.pooled.fit(current, traits, self._scales.feature_traits)

    def _calibrate(self) -> Calibration:
        recipe, (weights, repeats, ages, slow, fast, delay) = (
            self.recipe,
            calibrate(self.ledger.evidence),
        )
        return Calibration(
            weights if recipe.learned_slots else np.ones_like(weights),
            repeats if recipe.learned_repeats else np.ones_like(repeats),
            ages if recipe.learned_ages else np.ones_like(ages),
            recipe.slow_scale * (slow if recipe.learned_trust else 1.0),
            recipe.fast_scale * (fast if recipe.learned_trust else 1.0),
            delay * recipe.awaits_clicks,
        )

    def _solve(self, changed: Ints) -> None:
        count, layout, ridge = len(self._catalogue), self.ledger.layout, self._settings.ridge
        solved = self.coefficients
        for name in solved:
            solved[name] = with_room(solved[name], count)
        self._means = with_room(self._means, count, np.eye(layout.dimensions)[-1])
        self._levels = with_room(self._levels, count, 0.5)
        self._ages, self.variances = with_room(self._ages, count), with_room(self.variances, count)
        self._ages[changed] = age_bands(self.clock - self._catalogue.facts["born"][changed])
        size = _SOLVED_AT_ONCE // layout.width + 1
        for positions in (changed[first : first + size] for first in range(0, len(changed), size)):
            rows = self._sums(positions)
            if "blend" in solved:
                self._solve_blend(positions, rows)
            if "linucb" in solved:
                solved["linucb"][positions] = linucb.disjoint(rows[:, layout.plain_columns], ridge)
        if "linucb-hybrid" in solved:  # As published, every trial moves every article.
            plain = self._sums(np.arange(count))[:, layout.plain_columns]
            solved["linucb-hybrid"] = linucb.hybrid(plain, self._catalogue.features[:count], ridge)

    def _solve_blend(self, positions: Ints, rows: Floats) -> None:
        terms = sums.triangle(self.ledger.layout.dimensions)
        blend = self.pooled.coefficients(self._current(rows), self._scales.traits(positions))
        self._means[positions] = self.pooled.raw_means(blend)
        if len(self._leaning_trusts):
            self._levels[positions] = self._scales.levels(positions)
        young = self._calibration.age_weights[self._ages[positions]]
        self.variances[positions] = blend[:, terms - 1] * young**2
        facts, widths = self._catalogue.facts[positions], np.empty(len(positions))
        ends = np.maximum(facts["ends"], 0 if self.recipe.minds_expiry else LATEST_TIME)
        lives = self.clock - facts["born"], ends - self.clock, self.ledger.half_life
        horizon.write_widths(blend[:, -1], blend[:, terms - 1], *lives, self._stake, widths)
        blend[:, :terms] *= ((widths * young) ** 2)[:, None]
        blend[:, terms:] *= young[:, None]
        self.coefficients["blend"][positions] = blend

    def _sums(self, positions: Ints) -> Floats:
        return self.ledger.articles.get(self._catalogue.index.keys[positions])

    def _current(self, rows: Floats) -> Floats:
        d, delay = self.ledger.layout.dimensions, self._calibration.mean_delay
        current = np.empty((len(rows), sums.width(d)))
        half_life = self.ledger.half_life
        article_sums.write_current(rows, half_life, self.clock, delay, sums.triangle(d), current)
        return current

    def _fit_priors(self) -> Floats:
        index = self._catalogue.category_index
        moments = self.ledger.census.get(index.keys)
        priors = beta.fit_priors(moments)
        if len(self._given_keys):
            at = index.find(self._given_keys)
            given, at = self._given_priors[at >= 0], at[at >= 0]
            share = _FILE_PRIOR_WORTH / (_FILE_PRIOR_WORTH + np.maximum(moments[at, 3:4], 0))
            priors[at] = given**share * priors[at] ** (1 - share)
        return priors

    def _gather_beliefs(self) -> Beliefs:
        catalogue, settings, calibration = self._catalogue, self._settings, self._calibration
        return Beliefs(
            catalogue.index.lookup,
            catalogue.categories,
            self._means,
            self._ages,
            self._levels,
            self._scales.leaning_keys,
            self._leaning_trusts,
            catalogue.category_index.lookup,
            self._priors,
            calibration.slot_weights,
            calibration.repeat_weights,
            calibration.age_weights,
            self.pooled.rate,
            calibration.slow_trust,
            calibration.fast_trust,
            settings.slow_half_life * 1000.0,
            settings.fast_half_life * 1000.0,
            self.recipe,
        )
