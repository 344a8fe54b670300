import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_once_installed_elsewhere(tmp_path, origin):
    source, target = tmp_path / "source", tmp_path / "installed"
    for folder in ("graphrec", "cypher"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
        requirement = next(tmp_path.glob("*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"],
        ):
            run("git", *step, cwd=source)
        requirement = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, requirement)
    shutil.rmtree(source)

    # A file where each __pycache__ would go makes the install as good as read-only, even for root.
    for package in [each.parent for each in target.rglob("__init__.py")]:
        shutil.rmtree(package / "__pycache__", ignore_errors=True)
        (package / "__pycache__").touch()
    # Without `site`, the dependencies are found and the checkout's editable install is not.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    environment = os.environ | {"PYTHONPATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    program = sys.executable, "-S", target / "bin/graphrec"
    options = {"cwd": tmp_path, "env": environment}
    assert "2 added" in run(*program, "load", "ratings", "-", input="1,2,3\n1,3,4", **options)
    if origin == "wheel":
        run(*program, "build", "--model", "ibcf", **options)
        assert list((tmp_path / "cache").rglob("*.nbi"))
    assert (target / "graphrec/server/pages/dashboard.js").exists()


def test_compose_publishes_on_loopback_and_holds_no_secret():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert all(
        port.startswith("127.0.0.1:") for service in services.values() for port in service.get("ports", ())
    )
    assert services["neo4j"]["environment"]["NEO4J_AUTH"].startswith("neo4j/${NEO4J_PASSWORD:?")
    assert services["neo4j"].keys() >= {"volumes", "healthcheck"}
    copied = [
        line.split()[1:-1]
        for line in (ROOT / "Dockerfile").read_text().splitlines()
        if line.startswith("COPY")
    ]
    assert all((ROOT / name).exists() for names in copied for name in names)


@pytest.mark.parametrize(("password", "status"), [("long enough", 0), ("short", 1), ("with/a-slash", 1)])
def test_compose_checks_the_password_without_showing_it(password, status):
    *shell, script = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["check"][
        "entrypoint"
    ]
    done = subprocess.run(
        [*shell, script.replace("$$", "$")],
        env=os.environ | {"PASSWORD": password},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, password in done.stdout + done.stderr) == (status, False)


def test_kernels_follow_their_source_and_need_no_cache(tmp_path):
    shutil.copytree(
        ROOT / "graphrec", package := tmp_path / "graphrec", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "compute/own.py").write_text(
        "from graphrec.compute.kernels import kernel\nfrom graphrec.data.own import N\n@kernel\ndef f(): return N"
    )
    environment = os.environ | {
        "XDG_CACHE_HOME": os.devnull,
        "PYTHONDONTWRITEBYTECODE": "1",
        "NUMBA_CACHE_DIR": "",
    }
    for number in (1, 2, 3):
        (package / "data/own.py").write_text(f"N = {number}")
        if number == 3:
            assert len(list(package.rglob("*.nbi"))) == 2
            shutil.rmtree(package / "__pycache__")
            (package / "__pycache__").touch()
        program = "from graphrec.compute.own import f; print(f())"
        assert run(sys.executable, "-c", program, cwd=tmp_path, env=environment) == f"{number}\n"
