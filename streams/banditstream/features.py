"""Named features to numbers."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from banditstream import limits
from banditstream.errors import BadEvent

log = logging.getLogger(__name__)

Matrix = NDArray[np.float64]
MOST_REPORTS = 100


class FeatureReader:
    """Reads the listed features: `"age"` is a number, `"device=mobile"` is 1 where it matches.

    `transform` maps the listed features to those that the model sees, which `outputs` names.
    """

    def __init__(
        self,
        setting: str,
        listed: Sequence[str],
        transform: Callable[[Matrix], Matrix] | None = None,
        outputs: Sequence[str] = (),
    ) -> None:
        self.names = list(outputs if transform else listed)
        self._setting = setting
        self._columns = [name.partition("=") for name in listed]
        self._transform = transform
        self._known = {name for name, _, _ in self._columns}
        self._reports = 0

    def read(self, features: Sequence[Mapping[str, Any]]) -> tuple[Matrix, dict[int, BadEvent]]:
        """One row for each mapping, and what is wrong with the rows that must not be used."""
        self._report_unlisted(features)
        matrix = np.empty((len(features), len(self._columns)))
        problems: dict[int, BadEvent] = {}
        for column, (name, is_match, wanted) in enumerate(self._columns):
            if is_match:
                matrix[:, column] = [_as_text(given.get(name)) == wanted for given in features]
                continue
            values = [given.get(name) or 0.0 for given in features]
            try:
                matrix[:, column] = np.fromiter(values, np.float64, len(values))
            except ValueError, TypeError, OverflowError:
                matrix[:, column] = [_as_number(value) for value in values]
        if matrix.size and not np.abs(matrix).max() <= limits.FEATURE_SIZE:
            for row, column in np.argwhere(~(np.abs(matrix) <= limits.FEATURE_SIZE)).tolist():
                problems[row] = _out_of_range(self._columns[column][0], features[row])
                matrix[row, column] = 0.0
        return self._transform(matrix) if self._transform else matrix, problems

    def _report_unlisted(self, features: Sequence[Mapping[str, Any]]) -> None:
        if self._reports >= MOST_REPORTS:
            return
        for name in sorted(set().union(*features) - self._known)[: MOST_REPORTS - self._reports]:
            log.warning("feature %.80r is not in %s, so it is ignored", name, self._setting)
            self._known.add(name)
            self._reports += 1


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, int) else value


def _as_number(value: Any) -> float:
    try:
        return float(value)
    except ValueError, TypeError, OverflowError:
        return math.nan


def _out_of_range(name: str, features: Mapping[str, Any]) -> BadEvent:
    value = features[name]
    advice = f'; to match text, list "{name}=VALUE"' if isinstance(value, str) else ""
    return BadEvent(
        "feature",
        f"feature {name!r} is {value!r:.40}; it must be a finite number of size at most "
        f"{limits.FEATURE_SIZE:,.0f}{advice}",
    )
