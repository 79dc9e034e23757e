import json

import pytest
from scipy import stats
from typer.testing import CliRunner

from banditstream.cli import build_app
from banditstream.errors import UserError
from banditstream.events import Impression, read_event
from banditstream.files import read_lines
from banditstream.simulation.comparison import estimate


def simulate(*arguments):
    command = ["simulate", "--impressions", "200", *map(str, arguments)]
    return CliRunner().invoke(build_app("simulate"), command, catch_exceptions=False)


def test_the_interval_is_students():
    values = [1.0, 2.5, 2.0, 4.0]
    wanted = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(values) == pytest.approx((2.375, wanted.low, wanted.high))
    assert estimate([3.0]) == (3.0, None, None)


def test_lift_is_against_the_first_policy():
    report = json.loads(
        simulate("--policies", "random,ucb:alpha=0.1", "--seeds", 2, "--json").stdout
    )
    random, ucb = report["results"]
    pairs = zip(ucb["runs"], random["runs"], strict=True)
    ratios = [ours["expected_clicks"] / theirs["expected_clicks"] for ours, theirs in pairs]
    assert (report["seeds"], ucb["policy"], random["lift"]["mean"]) == ([0, 1], "ucb:alpha=0.1", 1)
    assert ucb["lift"]["mean"] == pytest.approx(sum(ratios) / 2)


def test_the_table_says_that_it_is_simulated():
    table = simulate("--world", "wire", "--policies", "omniscient", "--seeds", 1).stdout
    assert all(word in table for word in ("wire", "omniscient", "Simulated"))


def test_events_go_to_a_file_or_alone_to_standard_output(tmp_path):
    simulate("--policies", "uniform", "--events", tmp_path / "log.jsonl.gz")
    records = [record for _, record in read_lines(tmp_path / "log.jsonl.gz")]
    assert sum(isinstance(read_event(record), Impression) for record in records) == 200
    assert simulate("--policies", "uniform", "--events", "-").stdout_bytes.splitlines() == records


@pytest.mark.parametrize(("policy", "marks"), [("uniform", 200), ("popularity", 0)])
def test_only_a_uniform_log_is_marked_as_random(policy, marks):
    lines = simulate("--policies", policy, "--events", "-").stdout_bytes.splitlines()
    assert [json.loads(line).get("policy") for line in lines].count("random") == marks


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--worlds", "mars"], "unknown world 'mars'; choose from news"),
        (["--worlds", ","], "--worlds needs at least one name"),
        (["--policies", "random,best"], "unknown policy 'best'"),
        (["--policies", "ucb:0.1"], "is not NAME=VALUE"),
        (["--policies", "ucb:prior=1"], "no parameter 'prior'"),
        (["--events", "-", "--seeds", 2], "--events writes one run"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        simulate(*arguments)
