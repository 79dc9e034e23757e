"""The events that come in, and the lists that go out."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from banditstream import limits
from banditstream.errors import BadEvent

DEFAULT_USER = "__default__"
DEFAULT_LIST = "default-"  # Starts the id of a list that all new visitors share.
UNIFORM_LIST = "-uniform"  # Ends the id of a list drawn evenly from all live articles.
SECONDS_BELOW = 10**11
LATEST_TIME = 253_402_300_800_000  # The year 10000.

if TYPE_CHECKING:  # Decoding accepts several spellings and leaves one.
    Id = str
    OptionalId = str
    Time = int
    Categories = list[str]
else:
    Id = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)] | int
    OptionalId = Annotated[str, Meta(max_length=limits.ID_LENGTH)] | int
    Time = int | float | str
    Categories = Annotated[list[Id], Meta(max_length=limits.ARTICLE_CATEGORIES)] | Id | None


def read_id(value: str | int) -> str:
    text = str(value)
    if not 0 < len(text) <= limits.ID_LENGTH:
        raise ValueError(f"an id has {len(text)} characters; it needs 1 to {limits.ID_LENGTH}")
    return text


def read_time(value: float | str, field: str = "ts") -> int:
    """Epoch milliseconds from epoch milliseconds, epoch seconds or ISO 8601 with an offset."""
    if isinstance(value, str):
        text = value.strip().upper()
        if ":" not in text and text.replace(".", "", 1).isdecimal():
            return read_time(float(text), field)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(
                f"{field} {value[:40]!r} is neither an epoch time nor ISO 8601"
            ) from None
        if moment.tzinfo is None:
            raise ValueError(f"{field} {value[:40]!r} has no offset: add Z or one like +08:00")
        millis = moment.timestamp() * 1000
    else:
        millis = value * 1000 if value < SECONDS_BELOW else value
    if not 0 <= millis < LATEST_TIME:
        raise ValueError(
            f"{field} {str(value)[:40]} is not between 1970 and 9999 in seconds or milliseconds"
        )
    return round(millis)


class UserKeyed(Struct, gc=False):
    user_id: Id
    ts: Time

    def normalise(self) -> None:
        if type(self.user_id) is not str:
            self.user_id = read_id(self.user_id)
        elif self.user_id == DEFAULT_USER:
            raise ValueError(f"the user id {DEFAULT_USER} is reserved")
        if type(self.ts) is not int or not SECONDS_BELOW <= self.ts < LATEST_TIME:
            self.ts = read_time(self.ts)


class Impression(UserKeyed, gc=False):
    impression_id: Id
    items: Annotated[list[Id], Meta(max_length=limits.IMPRESSION_ITEMS)]
    features: dict[str, Any] | None = None
    recommendation_id: OptionalId | None = None

    def __post_init__(self) -> None:
        self.normalise()
        if type(self.impression_id) is not str:
            self.impression_id = read_id(self.impression_id)
        try:
            "".join(self.items)  # The quickest way to find an integer among them.
        except TypeError:
            self.items = [read_id(item) for item in self.items]


class Click(UserKeyed, gc=False):
    article_id: Id
    impression_id: OptionalId | None = None

    def __post_init__(self) -> None:
        self.normalise()
        self.article_id = read_id(self.article_id)
        given = self.impression_id
        self.impression_id = None if given is None or given == "" else read_id(given)


class User(UserKeyed, gc=False):
    deleted: bool | None = False
    merge_into: Id | None = None

    def __post_init__(self) -> None:
        self.normalise()
        if self.merge_into is not None:
            self.merge_into = read_id(self.merge_into)
            if self.deleted or self.merge_into in (self.user_id, DEFAULT_USER):
                raise ValueError("merge_into must name another user, and excludes deleted")


class Article(Struct, gc=False):
    article_id: Id
    ts: Time
    categories: Categories = []
    features: dict[str, Any] | None = None
    expires_at: Time | None = None
    publish_at: Time | None = None
    deleted: bool | None = False
    blocked: bool | None = False
    pinned: bool | None = False

    def __post_init__(self) -> None:
        self.article_id = read_id(self.article_id)
        self.ts = read_time(self.ts)
        given: Any = [] if self.categories is None else self.categories
        names = given if isinstance(given, list) else [given]
        self.categories = list(dict.fromkeys(map(read_id, names)))
        if self.expires_at is not None:
            self.expires_at = read_time(self.expires_at, "expires_at")
        if self.publish_at is not None:
            self.publish_at = read_time(self.publish_at, "publish_at")


Event = Impression | Click | Article | User
EVENT_TYPES: dict[str, type[Event]] = {
    "impression": Impression,
    "click": Click,
    "article": Article,
    "user": User,
}


class Item(Struct, gc=False):
    article_id: str
    score: float


class Recommendation(Struct, gc=False, omit_defaults=True):
    recommendation_id: str
    user_id: str
    ts: int
    valid_until: int
    policy: str
    items: list[Item]
    variant: str | None = None
    default: bool = False


class Totals(Struct):
    impressions: int = 0
    views: int = 0
    clicks: int = 0
    organic_clicks: int = 0
    duplicates: int = 0
    rejected: int = 0
    erased: int = 0  # Events dropped because they predate their user's erasure.


_DECODED = (UserKeyed, Article)


class Reader[E]:
    """Reads one kind of event from JSON or a mapping. It raises nothing but `BadEvent`."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind
        self._decode = msgspec.json.Decoder(kind).decode

    def __call__(self, raw: bytes | str | Mapping[str, Any] | None) -> E:
        event: E
        try:
            if isinstance(raw, bytes | str):
                if len(raw) <= limits.RECORD_BYTES:
                    event = self._decode(raw)
                    return event
            else:
                msgspec.json.encode(raw)  # Refuses text that has no UTF-8 form.
                event = msgspec.convert(raw, self._kind)
                return event
        except ValueError, TypeError, RecursionError:
            pass
        return self._read_loosely(raw)

    def many(self, records: Sequence[Any]) -> tuple[list[E | None], dict[int, BadEvent]]:
        """An event for each record, with None and a cause where there is none.

        A record that is an event already passes through.
        """
        with suppress(ValueError, TypeError, RecursionError):
            if max(map(len, records), default=0) <= limits.RECORD_BYTES:
                return list(map(self._decode, records)), {}
        events: list[Any] = []
        problems: dict[int, BadEvent] = {}
        for record in records:
            try:
                events.append(record if isinstance(record, _DECODED) else self(record))
            except BadEvent as problem:
                problems[len(events)] = problem.with_traceback(None)
                events.append(None)
        return events, problems

    def _read_loosely(self, raw: bytes | str | Mapping[str, Any] | None) -> E:
        """The slow path: NaN, a byte order mark, other letter cases, numpy values, or an error."""
        if isinstance(raw, bytes | str) and len(raw) > limits.RECORD_BYTES:
            raise BadEvent("size", f"the record is over the limit of {limits.RECORD_BYTES:,} bytes")
        try:
            if isinstance(raw, bytes | str):
                fields = json.loads(raw.decode("utf-8-sig") if isinstance(raw, bytes) else raw)
            else:
                fields = msgspec.to_builtins(raw, enc_hook=_plain_value)
            msgspec.json.encode(fields)
        except RecursionError:
            raise BadEvent("json", "the record is nested too deeply") from None
        except json.JSONDecodeError as error:
            where = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            raise BadEvent("json", f"the record is not one whole JSON object: {where}") from None
        except (ValueError, TypeError) as error:
            raise BadEvent("json", f"the record is not UTF-8 JSON: {error}") from None
        if isinstance(fields, dict):
            fields = {str(name).strip().lower(): value for name, value in fields.items()} | fields
            if isinstance(fields.get("type"), str):
                fields["type"] = fields["type"].strip().lower()
        try:
            event: E = msgspec.convert(fields, self._kind)
        except ValueError as error:
            raise BadEvent("schema", str(error)[:300]) from None
        return event


def _plain_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


# On a topic `type` is an unknown field like any other, so only these subclasses look at it.
class _TypedImpression(Impression, tag="impression", gc=False): ...


class _TypedClick(Click, tag="click", gc=False): ...


class _TypedArticle(Article, tag="article", gc=False): ...


class _TypedUser(User, tag="user", gc=False): ...


read_event: Reader[Event] = Reader(_TypedImpression | _TypedClick | _TypedArticle | _TypedUser)
read_impression: Reader[Impression] = Reader(Impression)
read_click: Reader[Click] = Reader(Click)
read_article: Reader[Article] = Reader(Article)
read_user: Reader[User] = Reader(User)
