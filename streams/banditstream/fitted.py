"""The JSON files that `fit-priors` and `fit-features` write and a worker starts from."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from banditstream import limits
from banditstream.errors import UserError

VERSION = 1

# Within these bounds no feature that a worker accepts can overflow a map.
Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]
Name = Annotated[str, Meta(min_length=1)]


class Prior(Struct):
    a: Positive
    b: Positive


class Priors(Struct):
    categories: Annotated[dict[Name, Prior], Meta(max_length=limits.CATALOGUE_CATEGORIES)]


class FeatureMap(Struct):
    """Raw features to normalised Gaussian-kernel memberships of clusters in a projected space."""

    inputs: Annotated[list[Name], Meta(max_length=limits.LISTED_FEATURES)]
    projection: list[list[Number]]  # A row for each input.
    offset: Annotated[list[Number], Meta(min_length=1)]
    centres: Annotated[list[list[Number]], Meta(min_length=1, max_length=32)]
    width: Positive
    constant: bool

    def __post_init__(self) -> None:
        if len(self.projection) != len(self.inputs):
            raise ValueError("projection needs one row for each input")
        if any(len(row) != len(self.offset) for row in [*self.projection, *self.centres]):
            raise ValueError("the rows of projection and centres must be as long as offset")

    @property
    def outputs(self) -> list[str]:
        """Named after the map's contents, so that what another map taught is not applied to it."""
        digest = hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:8]
        names = [f"cluster-{digest}-{number}" for number in range(len(self.centres))]
        return [*names, f"constant-{digest}"] if self.constant else names

    def apply(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        centres = np.array(self.centres)
        projection = np.reshape(self.projection, (len(self.inputs), len(self.offset)))
        # A point's own squared length cancels in the normalisation, and would swamp the rest.
        closeness = (raw @ projection + self.offset) @ centres.T - (centres**2).sum(axis=1) / 2
        kernel = np.exp((closeness - closeness.max(axis=1, keepdims=True)) / self.width**2)
        memberships: NDArray[np.float64] = kernel / kernel.sum(axis=1, keepdims=True)
        return np.column_stack([memberships, np.ones(len(raw))]) if self.constant else memberships


class FeatureMaps(Struct):
    user: FeatureMap
    article: FeatureMap

    def __post_init__(self) -> None:
        if self.user.constant:
            raise ValueError("user.constant must be false: the engine appends the constant")


class _Header(Struct):
    format: str
    version: Annotated[int, Meta(ge=1)]


_FORMATS: dict[type, str] = {Priors: "priors", FeatureMaps: "features"}


def load_priors(path: Path) -> dict[str, tuple[float, float]]:
    """Each category's Beta(a, b)."""
    return {name: (prior.a, prior.b) for name, prior in _load(path, Priors).categories.items()}


def load_feature_maps(path: Path) -> FeatureMaps:
    return _load(path, FeatureMaps)


def save_fitted(path: Path, fitted: Priors | FeatureMaps) -> None:
    header = {"format": f"banditstream-{_FORMATS[type(fitted)]}", "version": VERSION}
    text = msgspec.json.format(msgspec.json.encode(header | msgspec.to_builtins(fitted)))
    try:
        path.write_bytes(text + b"\n")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _load[Fitted: (Priors, FeatureMaps)](path: Path, kind: type[Fitted]) -> Fitted:
    name = _FORMATS[kind]
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != f"banditstream-{name}":
            raise ValueError(f"its format is {header.format!r:.40}")
        if header.version > VERSION:
            raise UserError(
                f"{path} has format version {header.version} and this release reads up to "
                f"{VERSION}: upgrade banditstream, or run fit-{name} again"
            )
        return msgspec.json.decode(text, type=kind)
    except OSError as error:
        raise UserError(f"cannot read the {name} file {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not a file from fit-{name}: {error}") from None
