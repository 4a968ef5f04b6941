from unittest.mock import create_autospec

import pytest


@pytest.fixture
def install_spy(monkeypatch):
    """Return a function that wraps ``owner.name`` in a mock that records its calls."""

    def install(owner, name):
        function = getattr(owner, name)
        spy = create_autospec(function, side_effect=function)
        monkeypatch.setattr(owner, name, spy)
        return spy

    return install
