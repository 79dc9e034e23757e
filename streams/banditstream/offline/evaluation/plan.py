"""What to evaluate, and how."""

from collections.abc import Sequence
from dataclasses import dataclass

from banditstream.baselines import PARAMETERS
from banditstream.errors import UserError
from banditstream.offline.logs import Log
from banditstream.settings import Settings
from banditstream.simulation.comparison import Contender

_USE_ALPHA = {"linucb", "linucb-hybrid", "linrel", "ucb", "ucb-warm", "ucb-seg"}
LEARN_NOTHING = {"random", "uniform", "omniscient"}


@dataclass(frozen=True)
class Sweep:
    name: str
    values: Sequence[str]

    @classmethod
    def parse(cls, text: str) -> Sweep:
        name, _, listed = text.partition("=")
        values = list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
        if not values:
            raise UserError(f"--sweep {text}: expected NAME=VALUES, as in alpha=0.05,0.1,0.2")
        return cls(name.strip().lower().replace("-", "_"), values)

    def applies_to(self, policy: str) -> bool:
        if self.name == "alpha":
            return policy in _USE_ALPHA
        if self.name in Settings.model_fields:
            return policy not in LEARN_NOTHING
        return self.name in PARAMETERS.get(policy, ())


@dataclass(frozen=True)
class Plan:
    policies: Sequence[str]  # Each as `linucb` or `linucb:alpha=0.1`.
    estimators: Sequence[str] = ()  # None given: the soundest that the log supports.
    shares: Sequence[float] = (100,)  # Percentages of the data to learn from.
    reruns: int = 5  # On random halves of the users, to measure the luck of learning.
    sweep: Sweep | None = None
    picks: int = 4
    batch: int | None = None
    assume_random: bool = False
    warm_log: Log | None = None

    def __post_init__(self) -> None:
        if not self.policies:
            raise UserError("--policies needs at least one name")
        if not self.shares:
            raise UserError("--shares needs at least one percentage")
        if self.reruns == 1:
            raise UserError("one rerun shows no spread: give --reruns 0, or 2 or more")
        for share in self.shares:
            if not 0 < share <= 100:
                raise UserError(f"a share is a percentage above 0 and up to 100, not {share:g}")

    def contenders(self) -> list[Contender]:
        given = [Contender.parse(text) for text in self.policies]
        if sweep := self.sweep:
            if not any(sweep.applies_to(contender.policy) for contender in given):
                raise UserError(f"--sweep {sweep.name}: none of the policies has that parameter")
            given = [
                Contender(contender.policy, {**contender.parameters, **change})
                for contender in given
                for change in (
                    [{sweep.name: value} for value in sweep.values]
                    if sweep.applies_to(contender.policy)
                    else [{}]
                )
            ]
        return list({str(contender): contender for contender in given}.values())

    def batch_for(self, rounds: int) -> int:
        """About 1,000 updates over the log, unless that would make them very far apart."""
        return self.batch or min(max(rounds // 1000, 1), 1000)
