import base64
import json
import os
import random
import select
import signal
import subprocess
import sys
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.api.urls import Url, proxy_for
from plugins.module_utils._engine.errors import ApiError, ClusterError, EvenkeelError, InputError
from tests.unit.loopback import Authority, SkippingClock, hang, home, status, tunnel  # noqa: F401
from tests.unit.loopback import serve as start_server  # noqa: F401

# ruff: noqa: F811 - fixtures are used by name.


def config(server, name="main", cluster=None, **user):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": server, **(cluster or {})}}],
        "users": [{"name": name, "user": user}],
    }


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return str(path)


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def ping(**options):
    api = connect(options)
    api.request("GET", "/version", retry=False)
    return api


def plugin(code, **fields):
    """An exec plugin whose code calls give() with its status, and finds in `runs` how often it has run."""
    start = (
        "import json, os, pathlib, sys, time\n"
        "tally = pathlib.Path.home() / 'runs'\n"
        "tally.open('a').write('.'); runs = len(tally.read_text())\n"
        "version = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['apiVersion']\n"
        "def give(**status): print(json.dumps(dict(apiVersion=version, kind='ExecCredential', status=status)))\n"
    )
    version = "client.authentication.k8s.io/v1"
    return {"apiVersion": version, "command": sys.executable, "args": ["-c", start + code], **fields}


@pytest.fixture
def authority(home):
    return Authority(home)


@pytest.fixture
def serve(start_server, authority, monkeypatch):
    """Credentials go only over TLS, so that is what these servers speak unless they are told `tls=None`."""
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    return partial(start_server, tls=authority.server())


@pytest.fixture
def in_pod(home, monkeypatch, serve, authority):
    server = serve(tls=authority.server())
    (home / "token").write_text("of-the-pod")
    (home / "ca.crt").write_bytes(authority.path.read_bytes())
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    return server


def test_without_any_configuration_nothing_is_guessed():
    with pytest.raises(InputError, match="No cluster is configured"):
        connect({"host": None, "context": ""})


def test_options_win_then_the_environment_then_the_default_file_then_the_pod(home, monkeypatch, in_pod):
    api = connect({}, service_account=home)
    api.request("GET", "/version")
    assert api.server == in_pod.url
    assert in_pod.header("Authorization") == ["Bearer of-the-pod"]
    save(home / ".kube/config", config("https://default.test"))
    assert connect({}, service_account=home).server == "https://default.test"
    monkeypatch.setenv("KUBECONFIG", save(home / "variable", config("https://variable.test")))
    assert connect({}, service_account=home).server == "https://variable.test"
    save(home / "option", config("https://option.test/prefix/"))
    assert connect({"kubeconfig": "~/option"}).server == "https://option.test/prefix"
    assert connect({"kubeconfig": "~/option", "host": "host.test:6443"}).server == "https://host.test:6443"


@pytest.mark.usefixtures("in_pod")
def test_a_mistyped_name_never_leads_to_the_pods_own_cluster(home, monkeypatch):
    with pytest.raises(InputError, match="there is no kubeconfig"):
        connect({"context": "staging"}, service_account=home)
    monkeypatch.setenv("KUBECONFIG", str(home / "absent"))
    with pytest.raises(InputError, match=r"KUBECONFIG: .*absent does not exist"):
        connect({}, service_account=home)


def test_of_several_files_the_first_wins_and_paths_start_at_their_own_file(home, monkeypatch, serve):
    server = serve()
    first = config(server.url) | {"users": None}
    second = config("https://second.test", tokenFile="token") | {"current-context": "other"}
    (home / "empty").touch()
    paths = [str(home / "absent"), str(home / "empty"), save(home / "a/config", first), save(home / "b/config", second)]
    (home / "b/token").write_text("from-b\n")
    ping(kubeconfig=paths)
    monkeypatch.setenv("KUBECONFIG", ":".join(paths))
    ping()
    assert server.header("Authorization") == ["Bearer from-b"] * 2


def test_a_users_certificate_and_plugin_are_found_beside_their_own_file(home, serve, authority):
    server, (certificate, key) = serve(), authority.issue("ann")
    (home / "login").write_text('#!/bin/sh\necho \'{"apiVersion": "v1", "kind": "", "status": {"token": "t"}}\'')
    (home / "login").chmod(0o700)
    user = {"client-certificate": certificate.name, "client-key": key.name}
    for fields in (user, {"exec": {"apiVersion": "v1", "command": "./login"}}):
        users = save(home / "users", {"users": config("", **fields)["users"]})
        ping(kubeconfig=[save(home / "a/config", config(server.url) | {"users": None}), users])
    assert (server.requests[0].client, server.header("Authorization")) == ("ann", [None, "Bearer t"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_saved_on_windows_is_read(home, encoding):
    (home / "config").write_text(yaml.safe_dump(config("https://a.test")), encoding, newline="\r\n")
    assert connect({"kubeconfig": str(home / "config")}).server == "https://a.test"


def test_a_wrong_context_or_user_is_named():
    with pytest.raises(InputError, match="name prod in kubeconfig/contexts"):
        connect({"kubeconfig": config("https://a.test"), "context": "prod"})
    with pytest.raises(InputError, match="name main in kubeconfig/users"):
        connect({"kubeconfig": config("https://a.test") | {"users": []}})


def test_a_host_with_its_own_token_reads_no_kubeconfig(home, serve):
    save(home / ".kube/config", ["broken"])
    server = serve()
    ping(host=server.url, api_key="Bearer token\n")
    ping(host=server.url, username="ann", password="pw")
    assert server.header("Authorization") == ["Bearer token", "Basic YW5uOnB3"]


def test_credentials_in_the_address_are_used_and_never_shown(serve):
    server = serve()
    assert ping(host=server.url.replace("//", "//ann:p%77@")).server == server.url
    assert server.header("Authorization") == ["Basic YW5uOnB3"]


def test_a_client_certificate_is_shown_unless_a_token_overrules_it(serve, authority):
    server, (certificate, key) = serve(tls=authority.server()), authority.issue("ann")
    user = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    inline = config(server.url, cluster={"certificate-authority-data": encoded(authority.path)}, **user)
    ping(kubeconfig=inline)
    ping(kubeconfig=yaml.safe_dump(inline))
    ping(host=server.url, ca_cert=str(authority.path), client_cert=str(certificate), client_key=str(key))
    ping(kubeconfig=inline, api_key="token")
    assert [seen.client for seen in server.requests] == ["ann", "ann", "ann", None]


def test_an_old_authority_is_accepted_but_chain_and_name_are_verified(home, serve, authority):
    server, trusting = serve(tls=authority.server("api.test")), {"certificate-authority": str(authority.path)}
    ping(kubeconfig=config(server.url, cluster=trusting | {"tls-server-name": "api.test"}))
    with pytest.raises(ClusterError, match=r"not trusted.*mismatch"):
        ping(kubeconfig=config(server.url, cluster=trusting))
    with pytest.raises(ClusterError, match="not trusted"):
        ping(host=serve(tls=authority.server()).url, ca_cert=str(Authority(home, "other").path))


def test_verification_can_be_turned_off_quietly(serve, authority):
    server = serve(tls=authority.server("api.test"))
    insecure = config(server.url, cluster={"insecure-skip-tls-verify": True})
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        ping(host=server.url, validate_certs=False)
        ping(kubeconfig=insecure)
    assert not [warning for warning in shown if warning.category is not ResourceWarning]
    with pytest.raises(ClusterError, match="not trusted"):
        ping(kubeconfig=insecure, validate_certs=True)


def test_a_rotated_token_file_is_read_again(home, serve):
    server = serve(status(401), {})
    (home / "token").write_text("old")
    api = connect({"kubeconfig": config(server.url, tokenFile=str(home / "token"))})
    (home / "token").write_text("new")
    api.request("POST", "/x", {}, retry=False)
    assert server.header("Authorization") == ["Bearer old", "Bearer new"]


def test_a_token_file_is_read_again_every_minute(home, serve):
    server, clock = serve(), SkippingClock()
    (home / "token").write_text("old")
    api = connect({"kubeconfig": config(server.url, tokenFile=str(home / "token"))}, clock)
    (home / "token").write_text("new")
    for _ in range(2):
        clock.sleep(30)
        api.request("GET", "/x")
    assert server.header("Authorization") == ["Bearer old", "Bearer new"]


def test_an_empty_token_file_does_not_make_us_anonymous(home):
    (home / "token").touch()
    with pytest.raises(InputError, match="empty tokenFile"):
        connect({"kubeconfig": config("https://a.test", tokenFile=str(home / "token"))})


def test_a_refused_token_that_cannot_be_renewed_fails_at_once(serve):
    server = serve(status(401))
    with pytest.raises(ApiError, match="did not accept the credentials"):
        connect({"host": server.url, "api_key": "token"}).request("GET", "/x")
    assert len(server.requests) == 1


def test_a_plugin_runs_again_only_when_its_token_expires_or_is_refused(serve):
    server = serve({}, {}, status(401), {})
    code = "give(token=f't{runs}', expirationTimestamp=('2000' if runs == 1 else '2999') + '-01-01T00:00:00Z')"
    api = connect({"kubeconfig": config(server.url, exec=plugin(code))})
    for _ in range(3):
        api.request("GET", "/x")
    assert server.header("Authorization") == ["Bearer t2"] * 3 + ["Bearer t3"]


def test_a_plugin_gets_its_variables_and_the_cluster(serve):
    server = serve()
    code = "give(token=os.environ['A'] + json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']['server'])"
    command = plugin(code, env=[{"name": "A", "value": "at-"}], provideClusterInfo=True)
    ping(kubeconfig=config(server.url, exec=command))
    assert server.header("Authorization") == [f"Bearer at-{server.url}"]


def test_a_plugins_renewed_certificate_is_used(serve, authority):
    server = serve(status(401), {}, tls=authority.server())
    pairs = [[path.read_text() for path in authority.issue(name)] for name in ("old", "new")]
    code = f"pair = {pairs}[runs - 1]; give(clientCertificateData=pair[0], clientKeyData=pair[1])"
    ping(kubeconfig=config(server.url, exec=plugin(code)), ca_cert=str(authority.path))
    assert [seen.client for seen in server.requests] == ["old", "new"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            plugin("", command="absent-plugin", installHint="See the wiki."),
            "absent-plugin is not installed. See the wiki",
        ),
        (plugin("print('s3cret'); sys.exit('SSO session expired')"), "returned 1. SSO session expired"),
        (plugin("print('s3cret')"), "failed to decode"),
        (plugin("give(token='')"), "neither a token"),
    ],
)
def test_a_broken_plugin_is_reported_and_we_never_go_anonymous(serve, command, message):
    server = serve()
    with pytest.raises(EvenkeelError, match=message) as caught:
        ping(kubeconfig=config(server.url, exec=command))
    assert "s3cret" not in str(caught.value)
    assert not server.requests


def test_a_plugin_gets_no_terminal_even_if_the_module_has_one(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(ClusterError, match="SSO session expired"):
        connect({"kubeconfig": config("https://a.test", exec=plugin("sys.exit('SSO session expired')"))})


@pytest.mark.parametrize("refusal", [401, 403])
@pytest.mark.parametrize(
    "user", [{"token": "s3cret"}, {"username": "ann", "password": "pw"}, {"exec": plugin("1 / 0")}]
)
def test_no_credentials_go_over_http_and_a_refusal_says_so(serve, user, refusal):
    server = serve({}, status(refusal), tls=None)
    ping(kubeconfig=config(server.url, **user))
    for options in ({"kubeconfig": config(server.url, **user)}, {"host": server.url, "api_key": "s3cret"}):
        with pytest.raises(ApiError, match=f"HTTP {refusal}.*not sent, since http:// would carry them unencrypted"):
            ping(**options)
    assert server.header("Authorization") == [None] * 3


def test_over_http_a_login_in_the_address_lets_no_other_password_through(serve):
    server = serve(status(403), tls=None)
    address = server.url.replace("//", "//ann:pw@")
    with pytest.raises(ApiError, match="not sent"):
        ping(kubeconfig=config(address, username="admin", password="s3cret"))
    with pytest.raises(ApiError, match=r"\(HTTP 403\)\.$"):
        ping(host=address)
    assert server.header("Authorization") == ["Basic YW5uOnB3"] * 2


def certificate_and_plugin(server, authority, code):
    certificate, key = map(str, authority.issue("ann"))
    return config(server.url, exec=plugin(code), **{"client-certificate": certificate, "client-key": key})


@pytest.mark.parametrize("refusal", [401, 403])
def test_no_plugin_runs_beside_a_client_certificate_and_a_refusal_says_so(home, serve, authority, refusal):
    server = serve({}, status(refusal))
    api = ping(kubeconfig=certificate_and_plugin(server, authority, "give(token='t')"))
    with pytest.raises(ApiError, match="the credential plugin was not run"):
        api.request("GET", "/x", retry=False)
    assert ([seen.client for seen in server.requests], (home / "runs").exists()) == (["ann", "ann"], False)


@pytest.fixture
def with_a_child(home):
    """A kubeconfig whose plugin starts a child, and a pipe that both of them hold open for as long as they live."""
    os.mkfifo(path := home / "alive")

    def kubeconfig(then):
        script = f"exec 3>{path}; sleep 60 >&- 2>&- & echo $! >&3; {then}"
        return config("https://a.test", exec=plugin("", command="/bin/sh", args=["-c", script]))

    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        yield kubeconfig, pipe


def next_from(pipe):
    """Empty once all its writers have ended."""
    assert select.select([pipe], [], [], 30)[0]
    return pipe.read(100)


def test_a_hung_plugin_is_ended_with_all_that_it_started(with_a_child):
    kubeconfig, pipe = with_a_child
    with pytest.raises(ClusterError, match="did not finish"):
        connect({"kubeconfig": kubeconfig("wait")}, login_timeout=3)
    assert next_from(pipe)
    assert next_from(pipe) == b""


def test_a_hung_plugin_does_not_outlive_a_module_that_is_killed(with_a_child):
    kubeconfig, pipe = with_a_child
    code = f"from {connect.__module__} import connect; connect({{'kubeconfig': {kubeconfig('wait')}}})"
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[3]) as module:
        try:
            assert next_from(pipe)
        finally:
            module.kill()
    assert next_from(pipe) == b""


def test_an_agent_that_a_working_plugin_starts_is_left_running(with_a_child):
    kubeconfig, pipe = with_a_child
    answer = {"apiVersion": plugin("")["apiVersion"], "kind": "ExecCredential", "status": {"token": "t"}}
    connect({"kubeconfig": kubeconfig(f"echo '{json.dumps(answer)}'")})
    agent = int(next_from(pipe))
    assert not select.select([pipe], [], [], 0.3)[0]
    os.kill(agent, signal.SIGKILL)


def jwt(lifetime):
    claims = json.dumps({"exp": int(time.time()) + lifetime}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


@pytest.mark.parametrize("persist", [None, True])
def test_an_oidc_token_is_refreshed(home, monkeypatch, serve, persist):
    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")
    fresh, server = jwt(3600), serve()
    issuer = serve(
        lambda handler: handler.reply(200, {"token_endpoint": f"{issuer.url}/token"}),
        {"id_token": fresh, "refresh_token": "next", "access_token": "unused"},
    )
    settings = {"id-token": jwt(-60), "refresh-token": "first", "client-id": "id", "client-secret": "secret"}
    settings |= {"idp-issuer-url": issuer.url}
    path = save(home / "config", config(server.url, **{"auth-provider": {"name": "oidc", "config": settings}}))
    ping(kubeconfig=path, persist_config=persist)
    assert server.header("Authorization") == [f"Bearer {fresh}"]
    assert (fresh in (home / "config").read_text()) == bool(persist)
    assert "idp-certificate-authority" not in (home / "config").read_text()


def test_an_oidc_issuer_is_verified_and_cannot_hang_the_run(home, serve):
    untrusted = serve(tls=Authority(home, "unknown").server())
    for issuer, message, timeout in ((untrusted, "could not refresh", 60), (serve(hang), "did not finish", 0.3)):
        provider = {"name": "oidc", "config": {"id-token": jwt(-60), "idp-issuer-url": issuer.url}}
        with pytest.raises(ClusterError, match=message):
            connect({"kubeconfig": config("https://a.test", **{"auth-provider": provider})}, login_timeout=timeout)
    assert not untrusted.requests


def test_an_unknown_auth_provider_is_refused():
    with pytest.raises(ClusterError, match="azure gave no token"):
        connect({"kubeconfig": config("https://a.test", **{"auth-provider": {"name": "azure"}})})


def test_a_missing_library_names_the_interpreter(monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes.config", None)
    with pytest.raises(InputError, match=f"kubernetes cannot be imported by {sys.executable}"):
        connect({"kubeconfig": config("https://a.test")})


def test_impersonation_comes_from_the_options_or_the_kubeconfig(serve):
    server = serve()
    inline = config(server.url, **{"as": "ann", "as-groups": ["dev"], "as-user-extra": {"a/b": ["c"]}})
    ping(kubeconfig=inline)
    ping(kubeconfig=inline, impersonate_user="bob", impersonate_groups=["ops", "sre"])
    assert server.header("Impersonate-User") == ["ann", "bob"]
    assert server.header("Impersonate-Extra-a%2Fb") == ["c", None]
    assert [seen.headers.get_all("Impersonate-Group") for seen in server.requests] == [["dev"], ["ops", "sre"]]


def test_the_kubeconfigs_proxy_is_used_whatever_no_proxy_says(monkeypatch, serve, authority):
    server, proxy = serve(tls=authority.server()), serve(tunnel)
    monkeypatch.setenv("NO_PROXY", "*")
    inline = config(server.url, cluster={"proxy-url": proxy.url.replace("//", "//ann:pw@")}, token="token")
    ping(kubeconfig=inline, ca_cert=str(authority.path))
    ping(kubeconfig=inline, ca_cert=str(authority.path), no_proxy="127.0.0.0/8")
    assert (proxy.header("Proxy-Authorization"), proxy.header("Authorization")) == (["Basic YW5uOnB3"], [None])
    assert [seen.headers["Proxy-Authorization"] for seen in server.requests] == [None, None]


def test_a_proxy_that_speaks_tls_is_verified(serve, authority):
    server, proxy = serve(tls=authority.server()), serve(tunnel, tls=authority.server())
    ping(host=server.url, proxy=proxy.url, ca_cert=str(authority.path), proxy_headers={"user_agent": "ours"})
    assert proxy.header("User-Agent") == ["ours"]


def test_a_refusing_proxy_is_named_without_its_password(serve, authority):
    server, proxy = serve(tls=authority.server()), serve(status(407))
    with pytest.raises(ClusterError, match=f"through the proxy {proxy.url}.*407"):
        ping(host=server.url, proxy=proxy.url.replace("//", "//ann:pw@"))


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.example.test", "", False),
        ("api.example.test", "other.test, EXAMPLE.test", True),
        ("api.example.test", "ample.test", False),
        ("api.example.test", "*.example.test", True),
        ("example.test", ".example.test", False),
        ("example.test:6443", "example.test:6443", True),
        ("example.test", "example.test:6443", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("192.0.2.7", "2.7", False),
        ("[2001:db8::1]:6443", "2001:db8::/32", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("example.test", "*", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy_follows_go(monkeypatch, server, no_proxy, direct):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(Url.parse(server, "server")) is None) == direct


@pytest.mark.parametrize(
    "options",
    [
        {"host": "ftp://ann:s3cret@a.test"},
        {"host": "https://ann:s3cret@a.test:port"},
        {"host": "https://a.test", "proxy": "http://ann:s3cret@"},
        {"host": "https://a.test", "api_key": "s3cret\nmore"},
        {"host": "https://a.test", "client_key": "-----BEGIN KEY-----s3cret"},
        {"kubeconfig": config("https://a.test", token=["s3cret"])},
        {"kubeconfig": config("https://a.test", **{"client-key-data": "s3cret!"})},
        {"kubeconfig": config("https://a.test", **{"client-key": "-----BEGIN KEY-----s3cret"})},
        {"kubeconfig": config("https://a.test") | {"users": [{"name": "main", "token": "s3cret"}]}},
        {"kubeconfig": config("https://a.test") | {"users": [{"name": "a"}, {"user": {"token": "s3cret"}}]}},
        {"kubeconfig": "users:\n- token: s3cret: x"},
    ],
)
def test_errors_hold_no_secret(options):
    with pytest.raises(InputError) as caught:
        connect(options)
    assert "s3cret" not in str(caught.value)


def test_a_misshapen_kubeconfig_is_refused_or_still_leads_to_its_own_server():
    chance, outcomes = random.Random(1), Counter()
    for _ in range(500):
        cluster = {
            "proxy-url": "http://b.test",
            "certificate-authority-data": "AAAA",
            "insecure-skip-tls-verify": False,
        }
        damaged = place = config("https://a.test", cluster=cluster, token="t", **{"as": "a", "as-groups": ["g"]})
        while True:
            key = chance.choice(list(place) if isinstance(place, dict) else [0])
            if not isinstance(place[key], dict | list) or chance.random() < 0.2:
                break
            place = place[key]
        place[key] = chance.choice([None, 1, True, "", "\0", "[", "é", [], [1], {}, {"a": 1}])
        try:
            server = connect({"kubeconfig": damaged}).server
        except InputError:
            outcomes["refused"] += 1
        else:
            outcomes["read"] += 1
            assert server == "https://a.test" or key == "server"
    assert min(outcomes["read"], outcomes["refused"]) > 25


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        ({"insecure-skip-tls-verify": "false"}, {}, "insecure-skip-tls-verify must be true or false"),
        ({"server": ["https://a.test"]}, {}, "server must be text"),
        ({}, {"as": "ann", "as-groups": "dev"}, "as-groups must be a list"),
        ({}, {"exec": "login"}, "exec must be a mapping"),
    ],
)
def test_a_field_of_the_wrong_type_is_named(cluster, user, message):
    with pytest.raises(InputError, match=message):
        connect({"kubeconfig": config("https://a.test", cluster=cluster, **user)})
