"""Starting and stopping real servers, each on loopback with ports and a folder of its own."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

HOST = "127.0.0.1"
SECRET = "hunter2-of-ours"  # Every server's password.
PATIENCE = 240  # Seconds; only a failure takes so long.

# Below the range that systems hand to outgoing connections, and apart for each pytest worker.
_FIRST = 20000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = iter(random.SystemRandom().sample(range(_FIRST, _FIRST + 1000), 1000))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise RuntimeError("no port is free")


def get(url):
    with urlopen(url, timeout=60) as response:
        return response.read()


class Server:
    """A process group, which ends with the `with` block."""

    def __init__(self, *command, cwd, env=None, **options):
        self.log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdout=self.log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )

    @property
    def output(self):
        return Path(self.log.name).read_text(errors="replace")

    def wait_until(self, ready, errors=OSError):
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(errors):
                if result := ready():
                    return result
            time.sleep(0.2)
        raise AssertionError(f"{self.process.args[0]} did not start:\n{self.output}")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.log.close()


def postgres_program(name):
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    found = shutil.which(name, path=debian) or shutil.which(name)
    assert found, f"PostgreSQL's {name} is missing; `make test-integration` installs it"
    return found


@contextmanager
def postgres(*databases):
    """Yields a URL to which a database's name is added."""
    import psycopg

    root = os.geteuid() == 0  # PostgreSQL refuses to run as root, and cannot enter root's folders.
    user = {"user": "nobody"} if root else {}
    with tempfile.TemporaryDirectory(dir="/tmp" if root else None) as folder:
        Path(folder, "password").write_text(SECRET)
        if root:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")
        options = "-U team -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync data"
        initdb = [postgres_program("initdb"), *options.split()]
        subprocess.run(initdb, cwd=folder, check=True, **user)
        port = free_port()
        url = f"postgresql://team:{SECRET}@{HOST}:{port}"
        command = postgres_program("postgres"), "-D", "data", "-F", "-h", HOST, "-p", port, "-k", ""
        with Server(*command, cwd=folder, **user) as server:
            with server.wait_until(
                lambda: psycopg.connect(f"{url}/postgres", autocommit=True), psycopg.Error
            ) as connection:
                for name in databases:
                    connection.execute(f"CREATE DATABASE {name}")
            try:
                yield url
            finally:  # Its children leave the process group, so it must end them itself.
                server.process.send_signal(signal.SIGQUIT)
                server.process.wait(PATIENCE)


@contextmanager
def seaweedfs(folder, bucket):
    """Yields the address of an S3 API whose only key is `team`."""
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    key = {"accessKey": "team", "secretKey": SECRET}
    identity = {"name": "team", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    options = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    options |= {"ip": HOST, "ip.bind": HOST, "dir": ".", "master.telemetry": "false"}
    options |= {"s3.config": "s3.json", "s3.port.iceberg": 0, "master.raftHashicorp": "true"}
    options |= {"master.volumeSizeLimitMB": 64, "volume.max": 32, "volume.minFreeSpace": "10MiB"}
    options |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"}
    url = f"http://{HOST}:{options['s3.port']}"
    client = Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id="team",
        aws_secret_access_key=SECRET,
        config=Config(retries={"max_attempts": 0}),
    )
    flags = [f"-{name}={value}" for name, value in options.items()]
    with Server("weed", "server", "-s3", *flags, cwd=folder) as server:
        for step in (
            lambda: client.list_buckets()["Buckets"] or client.create_bucket(Bucket=bucket),
            lambda: client.put_object(Bucket=bucket, Key="ready", Body=b"volumes take writes"),
        ):
            server.wait_until(step, (BotoCoreError, ClientError))
        yield url
    for part in parts:  # No option moves these.
        Path(f"/tmp/seaweedfs-{part}-grpc-{options[f'{part}.port.grpc']}.sock").unlink(True)


@contextmanager
def mlflow_server(folder, database):
    port = free_port()
    url = f"http://{HOST}:{port}"
    env = {"MLFLOW_BACKEND_STORE_URI": database, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = "mlflow", "server", "--host", HOST, "--port", port, "--workers", 1
    with Server(*command, cwd=folder, env=env) as server:
        server.wait_until(lambda: get(f"{url}/health"))
        yield url
