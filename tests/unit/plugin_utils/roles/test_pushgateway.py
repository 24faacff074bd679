"""The variables that all roles share, and a Pushgateway behind a proxy that wants a password."""

import contextlib

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._roles.pushgateway import push
from plugins.plugin_utils._roles.shared import Shared
from tests.lab.server import Server


def shared(**given):
    return Shared.read({f"evenkeel_{name}": value for name, value in given.items()}.get)


def test_empty_text_stands_for_the_default_and_zero_does_not():
    assert shared(pushgateway=" ", report_history="") == Shared(None, 30)
    assert shared(report_history=0).history == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("report_history", value) for value in (-1, 1.5, True, "a week")),
        *(("pushgateway", f"http://me:hunter2@{rest}") for rest in ("", "gw/metrics", "gw/metrics/job/x", "gw?a=b")),
    ],
)
def test_a_bad_value_is_refused_by_name_without_its_password(name, value):
    with pytest.raises(InputError, match=f"^evenkeel_{name} (?!.*hunter2)"):
        shared(**{name: value})


@pytest.mark.parametrize("status", [200, 302, 401, 500])
def test_the_password_is_sent_once_and_only_an_accepted_push_gives_no_warning(status):
    seen = []

    def serve(exchange):
        exchange.rfile.read(int(exchange.headers.get("Content-Length", 0)))
        seen.append((exchange.path.partition("/dry_run")[0], exchange.headers["Authorization"]))
        exchange.reply(status, b"", {"Location": "/login"})

    with contextlib.closing(Server(serve)) as server:
        gateway = shared(pushgateway=server.url.replace("//", "//me:a%40b@") + "/gateway/").pushgateway
        warning = push(Results.read({"role": "audit", "host": "prod"}), gateway)

    assert seen == [("/gateway/metrics/job/evenkeel", "Basic bWU6YUBi")]
    assert warning is None if status == 200 else warning.endswith(f"/gateway: it answered with HTTP {status}.")
