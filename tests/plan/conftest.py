import asyncio

import pytest

from matrix.plan.plan import make


@pytest.fixture
def plan(user, monkeypatch):
    monkeypatch.chdir(user.folder)
    return lambda *overrides: asyncio.run(make(overrides))
