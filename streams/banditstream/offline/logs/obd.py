"""ZOZO's Open Bandit Dataset: a table of slots, with `item_context.csv` beside it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from banditstream.errors import UserError
from banditstream.events import Article
from banditstream.offline.logs.base import LogOptions
from banditstream.offline.logs.rows import read_rows
from banditstream.offline.logs.table import TableLog
from banditstream.settings import Settings

USER_COLUMNS = tuple(f"user_feature_{number}" for number in range(4))
NUMBER = "item_feature_0"
KINDS = tuple(f"item_feature_{number}" for number in (1, 2, 3))


class OpenBanditLog(TableLog):
    """Each value of a user column is a feature, and each of an item's kinds is a category."""

    columns: ClassVar[Mapping[str, str]] = {
        "ts": "timestamp",
        "article_id": "item_id",
        "slot": "position",
        "propensity": "propensity_score",
    }

    def __init__(self, path: Path, settings: Settings, options: LogOptions) -> None:
        super().__init__(path, settings, options)
        self._context = path.with_name("item_context.csv")
        self.article_features = [NUMBER] if self._context.exists() else []
        rows = self._rows(USER_COLUMNS)
        values = {f"{name}={value}" for _, _, user in rows for name, value in (user or {}).items()}
        self.user_features = sorted(values)

    @cached_property
    def articles(self) -> dict[str, Article]:
        articles = self._read_articles(listed=())
        if not articles or not self._context.exists():
            return articles
        start = min(article.ts for article in articles.values())
        rows = read_rows(self._context, parquet=False)
        header = next(rows, (0, ()))[1]
        for number, cells in rows:
            try:
                row = dict(zip(header, cells, strict=True))
                kinds = [f"{name}={row[name]}" for name in KINDS]
                article = Article(row["item_id"], start, kinds, {NUMBER: float(row[NUMBER])})
            except KeyError, ValueError:
                raise UserError(
                    f"{self._context}, line {number}: expected item_id, a number in {NUMBER}, "
                    f"and {', '.join(KINDS)}"
                ) from None
            articles[article.article_id] = article
        return articles
