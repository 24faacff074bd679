import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from plugins.module_utils._engine.api.client import Api, Resource
from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.errors import ApiError, ClusterError, InputError, NoAnswerError
from plugins.module_utils._engine.sources.metrics import read_metrics
from tests.unit.loopback import Authority, SkippingClock, hang, hang_up, home, serve, status  # noqa: F401

# ruff: noqa: F811 - fixtures are used by name.

PODS = Resource("Pod", "v1", "pods")
LEASES = Resource("Lease", "coordination.k8s.io/v1", "leases")
EVICTION = PODS.path("shop", "web-1", "eviction")


def api_of(server, authority=None, **settings):
    login = {"api_key": "s3cret", "ca_cert": str(authority.path)} if authority else {}
    return replace(connect({"host": server.url} | login), **{"pauses": (0, 0, 0), **settings})


def page(*names, more=None):
    return {"metadata": {"resourceVersion": "7", "continue": more}, "items": [{"name": name} for name in names]}


def names(api):
    return api.list(PODS, lambda raw: raw["name"])


def event(kind, /, **fields):
    return json.dumps({"type": kind, "object": fields}).encode() + b"\n"


def cut_short(handler):
    handler.reply(200, b'{"items": [', Content_Length=100)
    hang_up(handler)


def test_paths():
    assert PODS.path() == "/api/v1/pods"
    assert EVICTION == "/api/v1/namespaces/shop/pods/web-1/eviction"
    assert LEASES.path("a b", "../x?") == "/apis/coordination.k8s.io/v1/namespaces/a%20b/leases/..%2Fx%3F"


@pytest.mark.parametrize("name", ["", ".", ".."])
def test_a_name_that_would_lead_to_another_resource_is_refused(name):
    with pytest.raises(InputError, match="not a valid name"):
        PODS.path("shop", name)


def test_a_request_carries_its_body_and_query(home, serve):
    server = serve({"done": True}, tls=(authority := Authority(home)).server())
    answer = api_of(server, authority).request(
        "PATCH", "/x", [{"op": "test"}], query={"force": True}, content_type="a/b"
    )
    (seen,) = server.requests
    assert (answer, seen.body, seen.query) == ({"done": True}, b'[{"op": "test"}]', {"force": "true"})
    assert (seen.headers["Content-Type"], seen.headers["Authorization"]) == ("a/b", "Bearer s3cret")


def test_an_answer_that_is_not_json_can_be_had_as_it_came(serve):
    assert api_of(serve(b"a line of a log")).send("GET", "/log", {"tailLines": 1}) == b"a line of a log"


def test_an_absent_object_is_none(serve):
    assert api_of(serve(status(404))).get(PODS, "web-1", "shop") is None


FAULTS = [hang_up, cut_short, status(500), status(503), status(429, Retry_After=0)]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_ridden_out(serve, fault):
    assert api_of(serve(fault, fault, {"ok": 1})).request("GET", "/x") == {"ok": 1}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("retry", "attempts"), [(True, 4), (False, 1)])
def test_attempts_are_bounded(serve, fault, retry, attempts):
    server = serve(fault)
    with pytest.raises(ClusterError) as caught:
        api_of(server).request("POST", EVICTION, {}, retry=retry)
    assert len(server.requests) == attempts
    assert isinstance(caught.value, NoAnswerError) == (fault in (hang_up, cut_short))


def test_a_hung_server_gives_no_answer(serve):
    with pytest.raises(NoAnswerError, match="timed out"):
        api_of(serve(hang), timeout=0.05).request("GET", "/x")


def test_an_answer_that_is_not_json_counts_as_none(serve):
    with pytest.raises(NoAnswerError, match="not the JSON"):
        api_of(serve(b"<html>")).request("POST", EVICTION, {}, retry=False)


def test_a_certificate_that_is_not_trusted_is_not_waited_for(home, serve):
    clock = SkippingClock()
    with pytest.raises(ClusterError, match="not trusted"):
        api_of(serve(tls=Authority(home).server()), clock=clock).request("GET", "/x")
    assert not clock.slept


def test_the_pauses_outlast_a_restart_and_honour_retry_after(serve):
    clock = SkippingClock()
    with pytest.raises(ApiError):
        api_of(serve(status(429, Retry_After=7), status(503)), pauses=Api.pauses, clock=clock).request("GET", "/x")
    assert clock.slept[0] == 7
    assert sum(clock.slept[1:]) > 25


def test_no_attempt_starts_after_our_patience_has_ended(serve):
    server = serve(status(503))
    with pytest.raises(ApiError):
        api_of(server, pauses=[10] * 9, patience=25, clock=SkippingClock()).request("GET", "/x")
    assert len(server.requests) == 3


def test_a_server_that_has_just_restarted_may_refuse_for_a_moment(serve):
    assert api_of(serve(hang_up, status(403), {"ok": 1})).request("GET", "/x") == {"ok": 1}


@pytest.mark.parametrize(("answers", "attempts"), [([status(403)], 1), ([hang_up, status(403)], 4)])
def test_a_lasting_refusal_is_not_waited_out(serve, answers, attempts):
    server = serve(*answers)
    with pytest.raises(ApiError, match="Not allowed"):
        api_of(server, pauses=[0] * 9).request("GET", "/x")
    assert len(server.requests) == attempts


@pytest.mark.parametrize("causes", [("DisruptionBudget",), ()])
def test_a_refused_eviction_is_not_repeated(serve, causes):
    server = serve(status(429, "Cannot evict pod", causes, **({"Retry_After": 10} if causes else {})))
    with pytest.raises(ApiError, match="Cannot evict pod") as caught:
        api_of(server).request("POST", EVICTION, {}, retry=not causes)
    assert (caught.value.status, caught.value.causes, len(server.requests)) == (429, causes, 1)
    assert caught.value.retry_after == (10 if causes else None)


@pytest.mark.parametrize(
    ("method", "path", "words"),
    [
        ("POST", EVICTION, "create pods/eviction web-1 in the namespace shop"),
        ("GET", LEASES.path(), "list leases.coordination.k8s.io"),
        ("GET", "/api/v1/namespaces/kube-system", "get namespaces kube-system"),
        ("PATCH", "/api/v1/nodes/a", "patch nodes a"),
        ("GET", "/version", "get /version"),
    ],
)
def test_a_missing_permission_is_named(serve, method, path, words):
    with pytest.raises(ApiError, match=f"Not allowed to {words} on"):
        api_of(serve(status(403))).request(method, path)


def test_a_redirect_is_not_followed(serve):
    elsewhere = serve()
    with pytest.raises(ApiError, match="302"):
        api_of(serve(status(302, Location=elsewhere.url))).request("GET", "/x")
    assert not elsewhere.requests


@pytest.mark.parametrize("echo", [b"Authorization: Bearer s3cret", {"message": "invalid token s3cret"}])
def test_a_gateway_that_echoes_the_token_is_not_quoted(home, serve, echo):
    server = serve(lambda handler: handler.reply(400, echo), tls=(authority := Authority(home)).server())
    with pytest.raises(ApiError) as caught:
        api_of(server, authority).request("GET", "/x")
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_compressed_answer_is_read_and_its_connection_kept(serve, chunked):
    def answer(handler):
        data = gzip.compress(json.dumps({"data": "x" * 3_000_000}).encode())
        if not chunked:
            return handler.reply(200, data, Content_Encoding="gzip")
        handler.begin(Content_Encoding="gzip", Transfer_Encoding="chunked")
        handler.chunk(data)
        return handler.chunk(b"")

    server = serve(answer)
    api = api_of(server, compress=True)
    assert [len(api.request("GET", "/x")["data"]) for _ in range(2)] == [3_000_000] * 2
    assert server.header("Accept-Encoding") == ["gzip"] * 2
    assert len({seen.port for seen in server.requests}) == 1


def test_threads_get_their_own_answers(serve):
    api = api_of(serve(lambda handler: handler.reply(200, {"path": handler.path})))
    paths = [f"/{n}" for n in range(200)]
    with ThreadPoolExecutor(16) as pool:
        assert [answer["path"] for answer in pool.map(lambda path: api.request("GET", path), paths)] == paths


def test_a_listing_retries_a_failed_page(serve):
    server = serve(page("a", more="2"), status(500), cut_short, page("b", more="3"), page("c"))
    assert names(api_of(server)) == (["a", "b", "c"], "7")
    assert [seen.query.get("continue") for seen in server.requests] == [None, "2", "2", "2", "3"]


WHOLE = json.dumps(page("b", "c", more="3")).encode()
GARBLED = {
    "stops after an object": WHOLE[: WHOLE.index(b', {"name": "c"')],
    "lacks its last brace": WHOLE[:-1],
    "empty": b"",
    "twice": WHOLE * 2,
    "not UTF-8": WHOLE.replace(b'"c"}', b'"\xff"}'),
    "a gateway's page": b"<html>",
    "a gateway's words after an object": WHOLE[: WHOLE.index(b'{"name": "c"')] + b"502 Bad Gateway",
    "a gateway's object after an object": WHOLE[: WHOLE.index(b'{"name": "c"')] + b'{"error": "upstream"}',
    "an array": b'["upstream error"]',
    "an empty array": b"[]",
}


def by_token(pages):
    """Each continue token's answers in turn. The last is repeated."""
    left = {token: list(answers) for token, answers in pages.items()}

    def answer(handler):
        answers = left[parse_qs(urlsplit(handler.path).query).get("continue", [None])[0]]
        handler.reply(200, answers.pop(0) if answers[1:] else answers[0])

    return answer


@pytest.mark.parametrize("garbled", GARBLED.values(), ids=GARBLED)
def test_a_garbled_page_is_asked_for_again_and_counts_once(serve, garbled):
    pages = {None: [garbled, page("a", more="2")], "2": [garbled, garbled, WHOLE], "3": [page("d")]}
    assert names(api_of(serve(by_token(pages)))) == (["a", "b", "c", "d"], "7")


@pytest.mark.parametrize("garbled", GARBLED.values(), ids=GARBLED)
def test_a_page_that_stays_garbled_fails_the_listing(serve, garbled):
    pages = {None: [page("a", more="2")], "2": [garbled], "3": [page("d")]}
    with pytest.raises(NoAnswerError, match="cut short, or is not the JSON"):
        names(api_of(serve(by_token(pages))))


def test_a_page_that_keeps_failing_is_asked_for_once_after_each_pause(serve):
    server = serve(page("a", more="2"), hang_up)
    with pytest.raises(NoAnswerError):
        names(api_of(server))
    assert [seen.query.get("continue") for seen in server.requests] == [None, "2", "2", "2", "2"]


def test_the_token_of_a_garbled_page_is_not_followed(serve):
    garbled = json.dumps(page("a", more="stale")).encode()[:-1]
    pages = {None: [garbled, page("a", more="2")], "stale": [page("x")], "2": [page("b")]}
    assert names(api_of(serve(by_token(pages))))[0] == ["a", "b"]


def test_an_unreadable_object_in_a_whole_page_is_the_decoder_s_to_report(serve):
    server = serve(page("a") | {"items": [{"name": "a"}, {}]})
    with pytest.raises(KeyError, match="name"):
        names(api_of(server))
    assert len(server.requests) == 1


@pytest.mark.parametrize("answer", [{"items": [1]}, page() | {"items": [1]}, page() | {"items": {}}, {"items": []}])
def test_an_answer_that_is_no_list_is_named(serve, answer):
    with pytest.raises(ClusterError, match="something other than a list"):
        names(api_of(serve(answer)))


def test_a_garbled_page_leaves_no_metrics_behind(serve):
    def samples(*nodes):
        return page() | {"items": [{"metadata": {"name": node}, "usage": {"cpu": "1"}} for node in nodes]}

    server = serve(json.dumps(samples("gone", "a")).encode()[:-1], samples("a"))
    assert list(read_metrics(api_of(server), pods=False).nodes) == ["a"]


def test_the_token_may_follow_the_items_as_it_does_for_custom_resources(serve):
    first = dict(reversed(page("a", more="2").items()))
    assert names(api_of(serve(first, page("b")))) == (["a", "b"], "7")


@pytest.mark.parametrize("items", [None, []])
def test_an_empty_page_does_not_end_the_listing(serve, items):
    assert names(api_of(serve(page(more="2") | {"items": items}, page("a")))) == (["a"], "7")


def test_the_next_page_is_asked_for_before_this_one_is_decoded(serve):
    asked = threading.Event()

    def second(handler):
        asked.set()
        handler.reply(200, page())

    assert api_of(serve(page("a", more="2"), second)).list(PODS, lambda _: asked.wait(30))[0] == [True]


def test_an_expired_listing_starts_again(serve):
    assert names(api_of(serve(page("old", more="2"), status(410), page("a", more="2"), page("b"))))[0] == ["a", "b"]


@pytest.mark.parametrize(
    "rest", [[status(500)], [status(410), page("a", more="2")] * 9, [{"kind": "Status"}], [page("a", more="2")]]
)
def test_part_of_a_listing_is_never_returned(serve, rest):
    with pytest.raises(ClusterError):
        names(api_of(serve(page("a", more="2"), *rest)))


def test_events_are_yielded_as_they_arrive(serve):
    received = threading.Event()

    def stream(handler):
        handler.begin(Transfer_Encoding="chunked")
        send = handler.chunk
        send(event("ADDED", n=1) + event("BOOKMARK", n=2)[:9])
        if received.wait(30):
            send(event("BOOKMARK", n=2)[9:])
        send(b"")
        hang_up(handler)

    server = serve(stream)
    events = api_of(server).watch(PODS, "7")
    assert next(events) == ("ADDED", {"n": 1})
    received.set()
    assert list(events) == [("BOOKMARK", {"n": 2})]
    query = {"watch": "true", "resourceVersion": "7", "allowWatchBookmarks": "true", "timeoutSeconds": "60"}
    assert server.requests[0].query == query


@pytest.mark.parametrize("answer", [event("ERROR", kind="Status", code=410, message="too old"), status(410, "too old")])
def test_an_expired_watch_raises(serve, answer):
    with pytest.raises(ApiError, match=r"watch pods.*too old") as caught:
        list(api_of(serve(answer)).watch(PODS, "7"))
    assert caught.value.status == 410


def test_a_hung_watch_ends(serve):
    def silence(handler):
        handler.begin(Transfer_Encoding="chunked")
        hang(handler)

    with pytest.raises(NoAnswerError):
        list(api_of(serve(silence), timeout=0.1, watch_timeout=0.05).watch(PODS, "7"))
