"""plan --deploy, and a plan over several engines."""

import json
import subprocess
import sys

import pytest
from conftest import BUILD

SMALL = "--model llama-3.1-8b --gpu h100-sxm --workload chat --slo ttft:p99:3000 --num-prompts 200"
BIG = "--model llama-3.1-70b --gpu h100-sxm --input-len 2000 --output-len 100 --slo ttft:p99:3000"
TOOLS = ["kubernetes-validate==1.37.0", "vllm-router==0.2.0", "sglang-router==0.3.2"]
# Stands in for each program of a container, and prints its arguments.
ECHO = f'#!{sys.executable}\nimport json, sys\nsys.argv[1] == "install" or print(json.dumps(sys.argv[1:]))\n'


@pytest.fixture(scope="module")
def tools():
    """Kubernetes' schemas, and the real routers."""
    folder, uv = BUILD / "deploy-tools", [sys.executable, "-m", "uv"]
    subprocess.run(
        [*uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True
    )
    subprocess.run([*uv, "pip", "install", "--quiet", "--python", folder / "bin/python", *TOOLS], check=True)
    return folder / "bin"


@pytest.fixture
def deploy(plan, tools, tmp_path):
    """Returns the recommended fleet, and the valid manifests by kind and name."""

    def call(options, *more):
        result = plan(*options.split(), "--deploy", tmp_path / "new" / "folder", *more)
        path = tmp_path / "new/folder/fleet.yaml"
        subprocess.run([tools / "kubernetes-validate", "--strict", path], check=True)
        read = "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(open(sys.argv[1])))))"
        objects = json.loads(subprocess.check_output([tools / "python", "-c", read, path]))
        named = {(one["kind"], one["metadata"]["name"]): one["spec"] for one in objects}
        return result["candidates"][result["recommended"]], named

    return call


def container(spec):
    return spec["template"]["spec"]["containers"][0]


@pytest.fixture
def arguments(tmp_path):
    """What a pod's program is given."""
    for name in ("vllm", "vllm-router", "python", "pip"):
        (tmp_path / name).write_text(ECHO)
        (tmp_path / name).chmod(0o755)

    def call(spec, **variables):
        script = container(spec)["command"][2]
        assert "$(" not in script.replace("$$", "")
        command = ["/bin/sh", "-c", script.replace("$$", "$")]
        return json.loads(subprocess.check_output(command, env={"PATH": str(tmp_path)} | variables))

    return call


def gpus_asked(objects):
    sets = [spec for (kind, _), spec in objects.items() if kind == "StatefulSet"]
    return sum(spec["replicas"] * container(spec)["resources"]["limits"]["nvidia.com/gpu"] for spec in sets)


def test_one_replica_needs_no_router_and_keeps_text_and_secrets(deploy, arguments):
    text = "a: b\n# $(false) $$ 'x' \"é\""
    flags = ["--", "--served-model-name", text, "--api-key", "hidden"]
    _, objects = deploy(f"{SMALL} --request-rate 1", *flags)
    servers = objects["StatefulSet", "llama-3-1-8b-serve"]
    assert objects["Service", "llama-3-1-8b"]["selector"] == servers["template"]["metadata"]["labels"]
    assert len(objects) == 3 and gpus_asked(objects) == 1 and "hidden" not in str(objects)
    assert {text, "from the secret"} < set(arguments(servers, API_KEY="from the secret"))
    assert servers["template"]["spec"]["nodeSelector"] == {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
@pytest.mark.parametrize("pool", ["never", "only"])
def test_the_real_router_reads_every_replica_from_its_command(deploy, arguments, tools, engine, pool):
    fleet, objects = deploy(f"{BIG} --request-rate 20 --tp 4 --engine {engine} --prefill-pool {pool}")
    given = arguments(objects["Deployment", "llama-3-1-70b-router"])[2 if engine == "sglang" else 0 :]
    parse = (
        f"import json, sys; from {engine}_router.launch_router import parse_router_args as parse;"
        "a = parse(sys.argv[1:]); print(json.dumps([*a.worker_urls, *a.decode_urls, *dict(a.prefill_urls)]))"
    )
    assert gpus_asked(objects) == fleet["gpus"]
    assert set(json.loads(subprocess.check_output([tools / "python", "-c", parse, *given]))) == {
        f"http://{name}-{index}.{spec['serviceName']}:8000"
        for (kind, name), spec in objects.items()
        if kind == "StatefulSet"
        for index in range(spec["replicas"])
    }


def test_each_node_of_a_replica_finds_its_first(deploy, arguments):
    fleet, objects = deploy(f"{BIG} --request-rate 20 --tp 2 --pp 4 --gpus-per-node 2 --prefill-pool never")
    assert fleet["replicas"] > 1 and gpus_asked(objects) == fleet["gpus"]
    seen = []
    for name in ("llama-3-1-70b-serve", "llama-3-1-70b-serve-nodes"):
        for index in range(objects["StatefulSet", name]["replicas"]):
            words = arguments(objects["StatefulSet", name], POD_NAME=f"{name}-{index}")
            rank, leader = (words[words.index(flag) + 1] for flag in ("--node-rank", "--master-addr"))
            assert ("--headless" in words) == (rank != "0") and words[words.index("--nnodes") + 1] == "4"
            seen.append((leader, int(rank)))
    leaders = [f"llama-3-1-70b-serve-{index}.llama-3-1-70b-serve" for index in range(fleet["replicas"])]
    assert sorted(seen) == sorted((leader, rank) for leader in leaders for rank in range(4))


def test_what_cannot_be_deployed_is_refused(warptime, tmp_path):
    question = ["plan", *SMALL.split(), "--request-rate", 1, "--deploy"]
    assert "--mix" in warptime(*question, tmp_path, "--mix", status=2).stderr
    (tmp_path / "file").touch()
    assert "file" in warptime(*question, tmp_path / "file", status=2).stderr
    warptime(*question, tmp_path, "--slo", "tpot:p50:0.1", status=3)
    assert not (tmp_path / "fleet.yaml").exists()


def test_a_plan_for_both_engines_has_the_fleets_of_each_and_recommends_the_cheapest(plan):
    question = f"{BIG} --request-rate 20 --prefill-pool never --engine".split()
    alone = [plan(*question, engine) for engine in ("vllm", "sglang")]
    both = plan(*question, "vllm, sglang")
    assert sorted(fleet["label"] for fleet in both["candidates"]) == sorted(
        f"{fleet['label']} on {one['engine']}" for one in alone for fleet in one["candidates"]
    )
    prices = [fleet["usd_per_hour"] for fleet in both["candidates"] if fleet["meets_slo"]]
    chosen = both["candidates"][both["recommended"]]
    assert (
        prices == sorted(prices)
        and chosen["usd_per_hour"] == prices[0]
        and chosen["engine"] == both["engine"]
    )
