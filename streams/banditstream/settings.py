"""Every setting, with its default and its meaning. docs/settings.md lists them."""

import difflib
import json
import os
import re
import tomllib
from datetime import timedelta
from ipaddress import IPv6Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from banditstream import limits
from banditstream.errors import UserError

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
_UNITS = {"ms": 0.001, "": 1.0, "s": 1.0, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}


def _seconds(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", value.lower())
    if not match or match[2] not in _UNITS:
        raise ValueError("give seconds, or a number with ms, s, m, h or d")
    return float(match[1]) * _UNITS[match[2]]


def _names(value: Any) -> Any:
    if isinstance(value, str):
        is_json = re.match(r"\s*\[(?![\da-fA-F]*:)", value)  # And not an IPv6 address.
        value = json.loads(value) if is_json else value.split(",")
    if not isinstance(value, list | tuple):
        return value
    return [name for given in value if (name := str(given).strip())]


def _joined(value: Any) -> Any:
    return ",".join(_names(value)) if isinstance(value, str | list) else value


def _from_home(path: Path) -> Path:
    """No shell expands the ~ in a settings file, or in --data-dir=~/data."""
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("there is no such home directory") from None


def _bare_host(host: str) -> str:
    try:
        return str(IPv6Address(host.strip("[]"))) if re.search("[:/]", host) else host
    except ValueError:
        raise ValueError("give a name or an address, with no prefix and no port") from None


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=3650 * DAY)]
Words = Annotated[list[str], NoDecode, BeforeValidator(_names)]
Names = Annotated[Words, AfterValidator(lambda names: list(dict.fromkeys(names)))]
Host = Annotated[str, AfterValidator(_bare_host)]
UserPath = Annotated[Path, AfterValidator(_from_home)]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
Policy = Annotated[
    Literal["blend", "thompson", "linucb", "linucb-hybrid", "random"], BeforeValidator(_lower)
]


class Settings(BaseSettings):
    """Arguments come first, then `BANDITSTREAM_*` variables. Durations are in seconds."""

    model_config = SettingsConfigDict(
        env_prefix="BANDITSTREAM_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    # Ranking
    policy: Policy = Field(default="blend", description="How lists are ranked.")
    top_k: int = Field(default=10, ge=1, le=limits.TOP_K, description="Articles in a list.")
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seed of every random draw.")
    user_features: Names = Field(
        default=[],
        max_length=limits.LISTED_FEATURES,
        description="User features in use, such as age,device=mobile.",
    )
    article_features: Names = Field(
        default=[], max_length=limits.LISTED_FEATURES, description="Article features in use."
    )
    alpha: float = Field(default=0.2, ge=0, description="Width of LinUCB's bound.")
    ridge: float = Field(default=1.0, gt=0, description="LinUCB's ridge term.")
    exploration: float = Field(
        default=1.0, ge=0, description="Scales how much blend tries uncertain articles."
    )
    slow_half_life: Seconds = Field(default=30 * DAY, description="Half-life of lasting tastes.")
    fast_half_life: Seconds = Field(
        default=30 * MINUTE, description="Half-life of passing interests."
    )
    article_half_life: Seconds = Field(
        default=DAY, description="Half-life of what blend knows about an article."
    )
    shortlist: int = Field(
        default=1024, ge=16, description="Articles that blend scores for each list, at most."
    )
    priors_file: UserPath | None = Field(default=None, description="A file from fit-priors.")
    features_file: UserPath | None = Field(
        default=None, description="A file from fit-features. It replaces both feature lists."
    )

    # Rules
    max_per_category: int | None = Field(
        default=None, ge=1, description="Articles of one category in a list, at most."
    )
    max_unclicked_views: int | None = Field(
        default=None, ge=1, description="Stop listing an article for a user after this many views."
    )
    pinned_articles: Names = Field(default=[], description="Articles that lead every list.")
    blocked_articles: Names = Field(default=[], description="Articles that are never listed.")
    list_ttl: Seconds = Field(default=DAY, description="How long a list is valid, at most.")
    republish_rate: int = Field(
        default=50_000, ge=1, description="Lists a second that a worker replaces after a takedown."
    )

    # Experiments
    variants: Words = Field(
        default=[],
        max_length=16,
        description="Splits users, as [name=]policy[:weight]. The first is the control.",
    )
    experiment: str = Field(
        default="default", description="Names the experiment. A new name deals users anew."
    )

    # State
    join_window: Seconds = Field(
        default=30 * MINUTE, description="How far apart a click and its impression may be dated."
    )
    lateness: Seconds = Field(
        default=HOUR, description="How long past the window late and repeated events are matched."
    )
    user_retention: Seconds = Field(default=90 * DAY, description="Idle users are forgotten.")
    article_retention: Seconds = Field(
        default=7 * DAY, description="Retired and unknown articles are forgotten."
    )

    # Kafka
    brokers: Annotated[str, BeforeValidator(_joined)] = Field(
        default="127.0.0.1:9092", min_length=1, description="HOST:PORT, separated by commas."
    )
    group: Topic = Field(
        default="banditstream", description="The consumer group, and the internal topics' prefix."
    )
    impressions_topic: Topic = Field(default="impressions", description="Input topic.")
    clicks_topic: Topic = Field(default="clicks", description="Input topic.")
    articles_topic: Topic = Field(default="articles", description="Input topic, compacted.")
    users_topic: Topic = Field(default="users", description="Input topic.")
    recommendations_topic: Topic = Field(
        default="recommendations", description="Output topic, compacted."
    )
    dead_letters_topic: Topic = Field(default="dead-letters", description="Output topic.")
    partitions: int = Field(
        default=8, ge=1, le=4096, description="Partitions of new topics, if no input topic exists."
    )
    replication: int | None = Field(
        default=None, ge=1, description="Replicas of new topics. Unset: 3, or one a broker."
    )
    partitioner: Annotated[Literal["crc32", "murmur2"], BeforeValidator(_lower)] = Field(
        default="crc32",
        description="What most producers use: crc32 (librdkafka) or murmur2 (Java, aiokafka).",
    )
    session_timeout: Seconds = Field(
        default=10, ge=1, description="A silent worker loses its partitions."
    )
    commit_interval: Seconds = Field(
        default=0.025, description="The least time between a partition's transactions."
    )
    connect_timeout: Seconds = Field(default=10, description="The wait for a broker at start.")

    # Secured Kafka
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], BeforeValidator(_upper)
    ] = Field(default="PLAINTEXT", description="How to talk to the brokers.")
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(_upper)
    ] = Field(default="PLAIN", description="How to sign in.")
    sasl_username: str | None = Field(default=None, description="The SASL user.")
    sasl_password: SecretStr | None = Field(default=None, description="The SASL password.")
    sasl_password_file: UserPath | None = Field(default=None, description="A file that holds it.")
    ssl_ca_file: UserPath | None = Field(default=None, description="PEM authorities to trust.")
    ssl_cert_file: UserPath | None = Field(default=None, description="PEM client certificate.")
    ssl_key_file: UserPath | None = Field(default=None, description="PEM client key.")
    ssl_key_password: SecretStr | None = Field(default=None, description="The key's password.")
    ssl_key_password_file: UserPath | None = Field(
        default=None, description="A file that holds it."
    )

    # Worker
    data_dir: UserPath = Field(default=Path("data"), description="Where a worker keeps its tables.")
    host: Host = Field(default="127.0.0.1", description="The address that HTTP listens on.")
    port: int | None = Field(
        default=None, ge=0, le=65535, description="The HTTP port. Unset: 6066, or any free one."
    )
    advertised_host: Host | None = Field(
        default=None, description="The name under which other workers reach this one."
    )
    token: SecretStr | None = Field(
        default=None, description="HTTP bearer token. Required off loopback."
    )
    token_file: UserPath | None = Field(default=None, description="A file that holds it.")
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(_upper)] = (
        Field(default="INFO", description="The least that is logged.")
    )
    log_format: Annotated[Literal["auto", "json", "text"], BeforeValidator(_lower)] = Field(
        default="auto", description="auto is text on a terminal and JSON elsewhere."
    )

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        topics = [getattr(self, name) for name in type(self).model_fields if "_topic" in name]
        if len(set(topics)) < len(topics):
            raise ValueError("each topic setting needs a name of its own")
        return self

    def secret(self, name: Literal["sasl_password", "ssl_key_password", "token"]) -> str | None:
        """The secret itself, or else what its `_file` setting holds."""
        value: SecretStr | None = getattr(self, name)
        path: Path | None = getattr(self, f"{name}_file")
        if value is not None:
            return value.get_secret_value().rstrip("\r\n")  # As in a Secret made with echo.
        try:
            return path.read_text(encoding="utf-8-sig").rstrip("\r\n") if path else None
        except (OSError, UnicodeDecodeError) as error:
            raise UserError(f"cannot read {name}_file {path}: {type(error).__name__}") from None


def load_settings(flags: dict[str, Any], config: Path | None = None) -> Settings:
    """Settings from flags, then the environment, then a TOML file."""
    _check_variables()
    from_file = _read_toml(config) if config else {}
    try:
        return Settings(**(from_file | EnvSettingsSource(Settings)() | flags))
    except ValidationError as error:
        raise UserError("; ".join(map(_describe, error.errors()))) from None


def _check_variables() -> None:
    """Only near misses are refused, since Kubernetes makes up variables from a Service's name."""
    prefix = Settings.model_config["env_prefix"]
    known = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        if not variable.startswith(prefix) or (name := variable.removeprefix(prefix)) in known:
            continue
        if near := difflib.get_close_matches(name, known, n=1, cutoff=0.85):
            raise UserError(f"unknown variable {variable} (did you mean {prefix}{near[0]}?)")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read the settings file {path} as UTF-8 TOML: {error}") from None
    settings: dict[str, Any] = {}
    for spelling, value in table.items():
        if (name := spelling.lower().replace("-", "_")) in settings:
            raise UserError(f"the settings file {path} sets {name} twice")
        settings[name] = value
    return settings


def _describe(problem: Any) -> str:
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name, Settings.model_fields, n=1)
        return f"unknown setting {name}" + (f" (did you mean {near[0]}?)" if near else "")
    message = problem["msg"].removeprefix("Value error, ")
    if not name:
        return f"bad settings: {message}"
    shown = "" if "password" in name or "token" in name else f" = {problem['input']!r:.60}"
    return f"bad setting {name}{shown}: {message}"
