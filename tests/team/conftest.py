import itertools
import os
from contextlib import ExitStack

import pytest

from benchmarks.postgres import postgres_programs, running_postgres, team_server
from tests.support import memclaw

_numbers = itertools.count()


@pytest.fixture(scope="session")
def cluster():
    pytest.importorskip("psycopg", reason="needs the team extra")
    if (programs := postgres_programs()) is None:
        pytest.skip("needs PostgreSQL with pgvector: set POSTGRES_BIN to its bin folder")
    with running_postgres(programs) as dsn:
        yield dsn


class Deployment:
    """A new database, administered through the command line."""

    def __init__(self, cluster, stack, owner=None):
        import psycopg

        name, self._stack = f"team{next(_numbers)}", stack
        self.superuser_dsn = self.dsn = f"{cluster.rpartition('/')[0]}/{name}"
        with psycopg.connect(cluster, autocommit=True) as connection:
            if owner:
                connection.execute(f"CREATE ROLE {owner} LOGIN")
                self.dsn = self.dsn.replace("postgres@", f"{owner}@")
            connection.execute(f"CREATE DATABASE {name} OWNER {owner or 'postgres'}")

    def sql(self):
        import psycopg

        return psycopg.connect(self.superuser_dsn, options="-c search_path=memclaw,public")

    def admin(self, *arguments, **options):
        environment = os.environ | {"MEMCLAW_TEAM_DSN": self.dsn}
        return memclaw(*arguments, env=environment, **options)

    def serve(self, *options, config=None):
        self.url, process = self._stack.enter_context(
            team_server(self.dsn, "--init", *options, config=config)
        )
        return process

    def add_user(self, name, *options):
        """Returns an HTTP client with that user's token."""
        token = self.admin("team", "add-user", name, *options).stdout.split()[-1]
        return self.client(token)

    def client(self, token):
        import httpx

        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False
        )
        self._stack.callback(client.close)
        client.token = token
        return client


@pytest.fixture
def deploy(cluster):
    with ExitStack() as stack:
        yield lambda **options: Deployment(cluster, stack, **options)


@pytest.fixture
def team(deploy):
    team = deploy()
    team.serve()
    return team
