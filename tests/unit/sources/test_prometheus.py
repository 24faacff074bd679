from urllib.parse import parse_qsl

import pytest

from plugins.module_utils._engine.errors import ClusterError, InputError, NoAnswerError
from plugins.module_utils._engine.sources.prometheus import Prometheus, PrometheusOptions, QueryValue
from tests.unit.loopback import Authority, SkippingClock, hang, hang_up, home, serve, status  # noqa: F401

# ruff: noqa: F811 - fixtures are used by name.


def prometheus_at(url, token=None, **options):
    return Prometheus(PrometheusOptions(url, token, **options))


def answer(result, kind="vector"):
    return {"status": "success", "data": {"resultType": kind, "result": result}}


def vector(**values):
    return answer([{"metric": {"instance": name}, "value": [100.5, value]} for name, value in values.items()])


def test_a_vector_becomes_samples_without_the_unknown_ones(serve):
    server = serve(vector(a="0.25", b="NaN", c="+Inf"))
    samples = prometheus_at(f"{server.url}/prefix/", "token").query('load{a="b & c"}')
    (seen,) = server.requests
    assert samples == [QueryValue({"instance": "a"}, 0.25, 100.5)]
    assert (seen.path, seen.query) == ("/prefix/api/v1/query", {"query": 'load{a="b & c"}'})
    assert seen.headers["Authorization"] == "Bearer token"


def test_a_long_query_is_posted(serve):
    server = serve(vector())
    assert prometheus_at(server.url).query("x" * 5000) == []
    assert (server.requests[0].body, server.header("Authorization")) == (b"query=" + b"x" * 5000, [None])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (answer([1, "2"], "scalar"), "gives a scalar, but must give an instant vector"),
        (answer([{"metric": {}, "histogram": []}]), "instant vector of numbers"),
        (b"<html>", "gave no result"),
        (status(403), "did not accept the credentials"),
        (lambda handler: handler.reply(400, {"error": "parse error near s3cret"}), r"parse error near \*"),
    ],
)
def test_anything_else_is_explained(serve, reply, message):
    with pytest.raises(ClusterError, match=message):
        prometheus_at(serve(reply).url, "s3cret").query("up")


def test_the_token_does_not_follow_a_redirect(serve):
    elsewhere = serve(vector())
    with pytest.raises(ClusterError, match="redirects"):
        prometheus_at(serve(status(307, Location=elsewhere.url)).url, "s3cret").query("up")
    assert not elsewhere.requests


@pytest.mark.parametrize("secret", [{"token": "s3cret"}, {"token_file": "token"}, {"headers": {"X-Api-Key": "s3cret"}}])
def test_no_secret_leaves_this_machine_over_http_and_a_refusal_says_so(home, monkeypatch, serve, secret):
    proxy = serve(vector(a="1"), status(401))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.chdir(home)
    (home / "token").write_text("s3cret")
    headers = secret.get("headers", {}) | {"X-Scope-OrgID": "shop"}
    prometheus = prometheus_at("http://prometheus.test", **secret | {"headers": headers})
    assert prometheus.query("up")
    with pytest.raises(ClusterError, match="not sent, since http:// would carry them unencrypted"):
        prometheus.query("up")
    assert proxy.header("X-Scope-OrgID") == ["shop", "shop"]
    assert not any("s3cret" in str(seen.headers) for seen in proxy.requests)


def test_passing_faults_are_retried(serve):
    prometheus = prometheus_at(serve(hang_up, status(503), status(429), vector(a="1")).url)
    prometheus.clock = SkippingClock()
    assert prometheus.query("up") == [QueryValue({"instance": "a"}, 1, 100.5)]


def test_a_hung_server_is_given_up_and_named_without_its_password(serve):
    server = serve(hang)
    prometheus = prometheus_at(server.url.replace("//", "//ann:s3cret@"))
    prometheus.timeout, prometheus.clock = 0.05, SkippingClock()
    with pytest.raises(NoAnswerError, match=f"from {server.url}: timed out"):
        prometheus.query("up")


def test_its_certificate_is_verified(home, serve):
    authority = Authority(home)
    url = serve(vector(a="1"), tls=authority.server()).url
    assert prometheus_at(url, ca_cert=str(authority.path)).query("up")
    assert prometheus_at(url, validate_certs=False).query("up")
    with pytest.raises(ClusterError, match="not trusted"):
        prometheus_at(url).query("up")


@pytest.mark.parametrize("query", ["up", "up" + " " * 5000])
def test_a_tenants_headers_the_labels_and_the_urls_query_go_with_every_request(serve, query):
    server = serve(vector())
    url = f"{server.url}/select/0/prometheus/?dedup=true&user=ann@example.test"
    prometheus_at(url, headers={"X-Scope-OrgID": 7}, labels={"cluster": 'a"b'}).query(query)
    (seen,) = server.requests
    sent = seen.query | dict(parse_qsl(seen.body.decode()))
    assert (seen.path, seen.headers["X-Scope-OrgID"]) == ("/select/0/prometheus/api/v1/query", "7")
    assert sent == {"dedup": "true", "user": "ann@example.test", "query": r'up{cluster="a\"b",}' + query[2:]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_is_read_again_when_its_token_is_refused(home, serve, encoding):
    server = serve(status(401), vector())
    (home / "token").write_text("old\r\n", encoding)
    prometheus = prometheus_at(server.url, token_file=str(home / "token"))
    (home / "token").write_text("new\n", encoding)
    prometheus.query("up")
    assert server.header("Authorization") == ["Bearer old", "Bearer new"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"labels": {'a="b",c': "d"}}, "is not a valid name"),
        ({"labels": {"cluster": ""}}, "labels.cluster must be text that is not empty"),
        ({"labels": {"cluster": 1.1}}, "Put it in quotes"),
        ({"headers": {"X-Key: s3cret": "a"}}, "is not a valid name"),
        ({"headers": {"X-Key": "s3cret\nHost: a"}}, "headers.X-Key holds a line break"),
        ({"token": "s3cret", "headers": {"authorization": "a"}}, "only one of"),
        ({"token": "s3cret", "token_file": "a"}, "only one of"),
        ({"token_file": "absent-token"}, "absent-token"),
    ],
)
def test_a_bad_option_is_refused_without_showing_its_value(serve, option, message):
    with pytest.raises(InputError, match=message) as caught:
        prometheus_at(serve().url, **option)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("sign", "cause"),
    [
        ({"isPartial": True}, "isPartial is true"),
        ({"warnings": ["PromQL info: a", "receive series from store-1: EOF"]}, "store-1: EOF"),
    ],
)
def test_a_partial_answer_is_refused(serve, sign, cause):
    with pytest.raises(ClusterError, match=f"only a partial answer .*{cause}"):
        prometheus_at(serve(vector(a="1") | sign).url).query("up")


def test_a_remark_on_the_query_does_not_make_an_answer_partial(serve):
    remarks = {"isPartial": False, "warnings": ["PromQL info: metric might not be a counter"], "infos": ["a"]}
    assert prometheus_at(serve(vector(a="1") | remarks).url).query("up")
