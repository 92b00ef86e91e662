import pytest

from bids_myelin.cli import quality
from bids_myelin.quality import webapi
from tests.quality.mock_webapi import MockWebApi


@pytest.fixture(autouse=True)
def no_public_service(monkeypatch):
    """Leave a test no default address to fall back to, and no proxy to pass through."""
    monkeypatch.setattr(quality, "PUBLIC_WEBAPI", "no default address in tests")
    monkeypatch.setattr(webapi, "PAUSES_SECONDS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def service():
    with MockWebApi() as server:
        yield server
