"""Rescales another log's article features, which are often counts or dates."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from banditstream.errors import UserError
from banditstream.events import Article
from banditstream.offline.logs.base import Entry, Log, LoggedEvent


class ScaledLog(Log):
    def __init__(self, log: Log) -> None:
        super().__init__(log.path, log.settings, log.options)
        self._log = log
        self.skipped = log.skipped
        self.user_features, self.article_features = log.user_features, log.article_features
        listed = log.settings_with_features().article_features
        numbers = [name for name in listed if "=" not in name]
        if unlisted := set(self.options.log_scale).difference(numbers):
            raise UserError(f"--log-scale {min(unlisted)}: it is not a number in article_features")
        if not numbers:
            raise UserError("--standardise needs a number in article_features")
        self._scales = dict.fromkeys(numbers, (0.0, 1.0))
        if self.options.standardise:
            described = (e for e in log.events() if isinstance(e, Article) and e.features)
            latest = {article.article_id: self._numbers(article) for article in described}
            for name in numbers:
                values = [given[name] for given in latest.values() if name in given]
                if not values:
                    raise UserError(f"no article in {log.path} has the feature {name!r}")
                self._scales[name] = float(np.mean(values)), float(np.std(values)) or 1.0

    def entries(self) -> Iterator[Entry]:
        yield from map(self._scaled, self._log.entries())
        self.unjoined_clicks = self._log.unjoined_clicks

    def events(self) -> Iterator[LoggedEvent]:
        return map(self._scaled, self._log.events())

    def _scaled[Streamed: Entry | LoggedEvent](self, entry: Streamed) -> Streamed:
        if not isinstance(entry, Article) or not entry.features:
            return entry
        scaled = {
            name: (value - self._scales[name][0]) / self._scales[name][1]
            for name, value in self._numbers(entry).items()
        }
        return replace(entry, features=entry.features | scaled)

    def _numbers(self, article: Article) -> dict[str, float]:
        numbers = {}
        for name, given in (article.features or {}).items():
            if name not in self._scales or given in (None, ""):
                continue
            try:
                value = float(given)
                numbers[name] = math.log1p(value) if name in self.options.log_scale else value
            except ValueError, TypeError, OverflowError:
                numbers[name] = math.nan
            if not math.isfinite(numbers[name]):
                raise UserError(
                    f"cannot scale the feature {name!r} of article {article.article_id!r}: "
                    f"it is {given!r:.40}"
                )
        return numbers
