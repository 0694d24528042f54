"""Real servers on loopback. Programs run in their sandbox, in tests as anywhere."""

import pytest

from tests.server import Server

# A busy machine must not change an answer, so limits on clock time are out of the way unless a test sets its own.
PATIENT = ("--wall-seconds", 80, "--fix-seconds", 60, "--queue-seconds", 80)


@pytest.fixture(scope="session")
def server():
    started = Server(*PATIENT)
    yield started
    started.stop()


@pytest.fixture(scope="session")
def server_url(server):
    return server.url


@pytest.fixture(scope="session")
def run(server):
    """`run(code, **fields)` gives the trace."""
    return server.run


@pytest.fixture
def start_server():
    """`start_server(*flags)` gives a server of the test's own."""
    servers = []

    def start(*flags, env=None):
        servers.append(Server(*PATIENT, *flags, env=env))
        return servers[-1]

    yield start
    for started in servers:
        started.stop()
