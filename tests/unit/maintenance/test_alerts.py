"""A setting that could never hold up a pass is refused."""

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.maintenance.alerts import Alerts


def test_the_name_of_an_alert_is_no_query():
    with pytest.raises(InputError, match="must be a query of the series ALERTS"):
        Alerts({"url": "http://127.0.0.1"}, "KubeNodeNotReady")


def test_a_query_needs_a_prometheus():
    with pytest.raises(InputError, match="needs maintenance_prometheus"):
        Alerts(None, 'ALERTS{severity="critical"}')
    assert Alerts(None, "").causes() == []
