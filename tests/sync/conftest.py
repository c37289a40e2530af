import pytest

from tests.support import require_git
from tests.sync.devices import Device, bare_repository


@pytest.fixture
def remote(tmp_path, monkeypatch):
    require_git()
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return bare_repository(tmp_path / "remote.git")


@pytest.fixture
def new_device(tmp_path, remote):
    devices = []

    def new_device(name):
        devices.append(Device(tmp_path / name, remote))
        return devices[-1]

    yield new_device
    for device in devices:
        device.close()


@pytest.fixture
def laptop(new_device):
    return new_device("laptop")


@pytest.fixture
def desktop(new_device):
    return new_device("desktop")
