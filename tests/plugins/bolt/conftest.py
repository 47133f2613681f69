"""A way for bolt's tests to overrule its cost model."""

import pytest


@pytest.fixture
def force(monkeypatch: pytest.MonkeyPatch):
    """Sets TENON_BOLT_FORCE for the models that the test loads."""
    return lambda words: monkeypatch.setenv("TENON_BOLT_FORCE", words)
