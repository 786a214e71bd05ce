"""The wheel, installed as a user would, and its Python API."""

import json
import re
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

LOAD = {"model": "llama-3.2-1b", "gpu": "h100-sxm", "workload": "chat", "num_prompts": 20}
OPTIONS = [f"--{name.replace('_', '-')}={value}" for name, value in LOAD.items()]


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with spaces") / "venv"
    output(ROOT / "dev", "wheel")
    (wheel,) = BUILD.glob("packages/*.whl")
    output(sys.executable, "-m", "venv", "--without-pip", folder)
    output(sys.executable, "-m", "uv", "pip", "install", "--python", folder / "bin/python", wheel, "pandas")
    return folder


@pytest.fixture
def python(venv, tmp_path):
    """Evaluates statements that leave a value in `it`."""

    def call(statements):
        script = f"import json, warptime\nLOAD = {LOAD}\n{statements}\nprint(json.dumps(it))"
        return json.loads(output(venv / "bin/python", "-c", script, cwd=tmp_path))

    return call


def test_the_wheel_holds_all_that_a_run_needs(venv, engine_environment):
    program = venv / "bin/warptime"
    assert json.loads(output(program, "doctor", "--json", "-", env=engine_environment))["ok"]
    result = json.loads(output(program, "bench", *OPTIONS, "--json", "-", env=engine_environment))
    assert result["completed"] == 20
    (package,) = venv.glob("lib/*/site-packages/warptime")
    needs = output("ldd", package / "bin/warptime", package / "lib/warptime/libwarptime-device.so")
    outside = set(re.findall(rf"(lib[\w+]+)\S* => (?!{re.escape(str(venv))})", needs))
    assert "libc" in outside and outside <= {"libc", "libm", "libresolv", "libz", "libstdc++", "libgcc_s"}


def test_a_program_under_run_gets_the_usual_signals(venv):
    status = output(venv / "bin/warptime", "run", "--gpu", "l4", "--", "grep", "SigIgn", "/proc/self/status")
    assert int(status.split()[1], 16) & 1 << 12 == 0


def test_a_function_gives_the_commands_json(python, warptime):
    flags = ["--max-num-seqs", 4, "--hf-overrides", {"num_hidden_layers": 2}]
    slos = ["ttft:p99:1000", "tpot:p90:40"]
    ours = python(f"it = warptime.estimate(**LOAD, request_rate=[1, 2], slo={slos}, engine_flags={flags})")
    words = [*OPTIONS, "--request-rate=1,2", *(f"--slo={slo}" for slo in slos), "--json=-"]
    assert ours == json.loads(warptime("estimate", *words, "--", *flags[:3], json.dumps(flags[3])).stdout)
    assert len(ours["runs"]) == 2 and len(ours["runs"][0]["slos"]) == 2


def test_results_go_on_to_other_functions(python):
    cost = python("it = warptime.cost(warptime.estimate(**LOAD), years=4)")
    assert cost["rent"]["usd_per_hour"] > 0


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"gpu": "h1000"}, 2, "h1000"),
        ({"gpu": "--help"}, 2, "--help"),
        ({"input_length": 5}, 2, "estimate has no option --input-length"),
        ({"model": "llama-3.1-405b"}, 3, "fit"),
    ],
)
def test_bad_input_raises_the_commands_message(python, changes, status, said):
    call = f"try: warptime.estimate(**LOAD | {changes})\nexcept warptime.Error as e: it = [e.status, str(e)]"
    found, message = python(call)
    assert found == status and said in message and not message.startswith("warptime:")


def test_the_manuals_example_runs(venv):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    table = output(venv / "bin/python", "-c", example).splitlines()
    assert "median_tpot_ms" in table[0] and len(table) > 3
