import subprocess
import sys
from pathlib import Path

from tests.support.server import get_url


def test_schemathesis_finds_no_server_error_or_schema_violation(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        get_url(server, "/openapi.json"),
        "--checks",
        checks,
    ]
    options = ["--phases", "examples,coverage,fuzzing", "--max-examples", "30", "--generation-deterministic"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout
    assert f"Tested: {sum(map(len, server.get('/openapi.json').json()['paths'].values()))}\n" in result.stdout
