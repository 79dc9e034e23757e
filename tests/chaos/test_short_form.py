"""The fault suite's short form for workers, and proof that its checks can fail."""

import pytest

from tests.chaos.faults import BROKER_FAULTS
from tests.chaos.launcher import without_offset_check
from tests.chaos.trial import plan, run_trial

pytestmark = pytest.mark.faults


@pytest.mark.timeout(900)
def test_each_fault_of_a_worker_loses_and_doubles_nothing(kafka, tmp_path):
    faults = [name for name in plan(0, 0) if name not in BROKER_FAULTS]
    assert not run_trial(kafka, tmp_path, 0, faults, events=50_000, rate=1000).failures


def test_a_worker_without_its_offset_check_is_caught(kafka, tmp_path):
    faults = ["kill after-commit-between-checkpoints"]
    result = run_trial(kafka, tmp_path, 0, faults, 5000, rate=1000, patch=without_offset_check)
    assert any(wrong.startswith("duplicates") for wrong in result.failures["totals"])
