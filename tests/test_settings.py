import pytest

from banditstream import Recommender, Settings
from banditstream.errors import UserError
from banditstream.settings import load_settings


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "site.toml"
    config.write_text('top_k = 1\nseed = 1\njoin-window = "5m"\nuser_features = ["age"]')
    monkeypatch.setenv("BANDITSTREAM_TOP_K", "2")
    monkeypatch.setenv("BANDITSTREAM_SEED", "2")
    monkeypatch.setenv("BANDITSTREAM_ARTICLE_FEATURES", "price, kind=video")
    settings = load_settings({"top_k": "3"}, config)
    assert (settings.top_k, settings.seed, settings.join_window) == (3, 2, 300)
    assert (settings.user_features, settings.article_features) == (["age"], ["price", "kind=video"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"topk": "3"}, "did you mean top_k"),
        ({"top_k": "0"}, "top_k = '0'"),
        ({"policy": "best"}, "linucb-hybrid"),
        ({"join_window": "soon"}, "ms, s, m, h or d"),
        ({"alpha": "nan"}, "alpha"),
        ({"clicks_topic": "impressions"}, "a name of its own"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(UserError, match=message):
        load_settings(given)


@pytest.mark.parametrize("variants", [["best"], ["blend:0"], ["blend", "blend"], ["blend:x"]])
def test_bad_variants_are_refused(variants):
    with pytest.raises(UserError, match="variants"):
        Recommender(Settings(variants=variants))


@pytest.mark.parametrize(
    "given", ["[::1]:9092, [fe80::a]:9092,", '["[::1]:9092", "[fe80::a]:9092"]']
)
def test_brokers_may_have_ipv6_addresses(given):
    assert load_settings({"brokers": given}).brokers == "[::1]:9092,[fe80::a]:9092"


def test_a_path_may_begin_at_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = load_settings({"data_dir": "~/data", "token_file": "~/token"})
    assert (settings.data_dir, settings.token_file) == (tmp_path / "data", tmp_path / "token")


@pytest.mark.parametrize("name", ["host", "advertised_host"])
def test_a_host_is_a_bare_name_or_address(name):
    for given, bare in ("worker-0.example", "worker-0.example"), ("::", "::"), ("[::1]", "::1"):
        assert getattr(load_settings({name: given}), name) == bare
    for given in "127.0.0.1:8080", "http://worker-0":
        with pytest.raises(UserError, match=f"{name} .* no prefix and no port"):
            load_settings({name: given})


def test_a_secret_loses_its_line_end():
    assert load_settings({"token": "s3 cret\n"}).secret("token") == "s3 cret"


def test_a_misspelt_variable_is_refused_and_those_of_kubernetes_are_not(monkeypatch):
    for name in "SERVICE_HOST", "SERVICE_PORT", "PORT_6066_TCP", "WORKERS_PORT", "CONFIG":
        monkeypatch.setenv(f"BANDITSTREAM_{name}", "1")
    assert load_settings({}).top_k == 10
    monkeypatch.setenv("BANDITSTREAM_TOPK", "5")
    with pytest.raises(UserError, match="did you mean BANDITSTREAM_TOP_K"):
        load_settings({})
