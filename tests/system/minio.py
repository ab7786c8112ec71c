"""A throwaway MinIO server on loopback, as `.ci/install-s3` installs it."""

import secrets
from contextlib import contextmanager

import pytest

from tests.system.processes import ROOT, environment, free_port, started, wait_for

INSTALLED = ROOT / ".venv-s3"


@contextmanager
def running_minio(folder):
    """Yields the environment in which Spark and PyArrow reach this server, and nothing else."""
    if not (INSTALLED / "jars").is_dir():
        pytest.skip("run .ci/install-s3, which needs micromamba")
    address, user, password = f"127.0.0.1:{free_port()}", "tester", secrets.token_hex(8)
    command = [INSTALLED / "bin/minio", "server", "--address", address]
    command += ["--certs-dir", folder / "certs", folder / "data"]
    own = environment(
        MINIO_ROOT_USER=user, MINIO_ROOT_PASSWORD=password, MINIO_BROWSER="off", MINIO_UPDATE="off"
    )
    with started(command, log := folder / "minio.log", env=own) as server:
        wait_for(lambda: "API: " in log.read_text(), server)
        yield environment(
            AWS_ENDPOINT_URL=f"http://{address}",
            AWS_REGION="us-east-1",
            AWS_ACCESS_KEY_ID=user,
            AWS_SECRET_ACCESS_KEY=password,
            AWS_EC2_METADATA_DISABLED="true",
            JAVA_TOOL_OPTIONS="-Dcom.amazonaws.sdk.disableEc2Metadata=true",
            PYSPARK_SUBMIT_ARGS=_submit_arguments(address, user, password),
        )


def _submit_arguments(address, user, password):
    s3a = {
        "endpoint": f"http://{address}",
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "access.key": user,
        "secret.key": password,
        # The default list of providers ends with one that asks the cloud's metadata service.
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        # This connector is older than Spark's Hadoop, and cannot read defaults such as "60s".
        "threads.keepalivetime": 60,
        "connection.establish.timeout": 30_000,
        "connection.timeout": 200_000,
        "multipart.purge.age": 86_400,
    }
    settings = " ".join(f"--conf spark.hadoop.fs.s3a.{key}={value}" for key, value in s3a.items())
    return f"--driver-class-path '{INSTALLED}/jars/*' {settings} pyspark-shell"
