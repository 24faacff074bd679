import pytest

from tests.lab.containers import ContainerLab, UnfitHost, cgroups, check_host


def pytest_report_header():
    return f"real containers, on cgroup v{cgroups.version()}"


def pytest_sessionstart():
    try:
        check_host()
    except UnfitHost as error:
        pytest.exit(str(error), returncode=1)


@pytest.fixture
def lab():
    """A new cluster of three empty nodes with real kubelets."""
    with ContainerLab() as lab:
        yield lab
