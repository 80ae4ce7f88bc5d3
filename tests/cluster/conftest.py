import secrets

import pytest


@pytest.fixture(scope="session", autouse=True)
def token():
    """Otherwise Ray would store one in the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        yield
