"""The PyTorch bridge. The checks on tensors are in programs/torch_*.py, a section each."""

import json
import os
import shutil
import sys

import pytest
from conftest import PROGRAMS

INTEGER_SECTIONS = [
    "eager",
    "inference_mode",
    "threads",
    "side_streams",
    "graph_replay",
    "compiled",
    "unseen_by_modes",
    "python_custom_op",
    "large_tensors",
    "no_thread_teams",
    "random_integers",
    "histogram",
]
STALE_SECTIONS = ["indices", "indices_in_a_graph", "predicates", "floats_become_stale", "generation"]


@pytest.fixture(scope="module")
def run_sections(run, engine_bin, tmp_path_factory):
    def call(program, *sections):
        caches = tmp_path_factory.mktemp("caches")
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(caches), "TRITON_CACHE_DIR": str(caches)}
        done = run(engine_bin / "python", "-B", PROGRAMS / program, *sections, timeout=600, env=environment)
        done.sections = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))
        return done

    return call


@pytest.fixture(scope="module")
def integers(run_sections):
    return run_sections("torch_integers.py")


@pytest.fixture(scope="module")
def stale(run_sections):
    return run_sections("torch_stale_floats.py")


def value(done, section):
    outcome = done.sections[section]
    if "error" in outcome:
        pytest.fail(outcome["error"], pytrace=False)
    return outcome["value"]


def names(done, kind):
    return set(done.result[kind])


@pytest.mark.engine
@pytest.mark.parametrize("section", INTEGER_SECTIONS)
def test_integer_code_gives_the_cpus_results(integers, section):
    value(integers, section)


@pytest.mark.engine
def test_integer_code_names_nothing(integers):
    assert names(integers, "synthesised") == names(integers, "uncomputed") == set()


@pytest.mark.engine
@pytest.mark.parametrize("section", STALE_SECTIONS)
def test_integers_from_stale_floats_are_usable(stale, section):
    value(stale, section)


@pytest.mark.engine
def test_made_up_indices_are_named_and_repeat(stale, run_sections):
    assert {"aten::argmax", "aten::topk", "aten::multinomial", "aten::isnan"} <= names(stale, "synthesised")
    assert value(run_sections("torch_stale_floats.py", "indices"), "indices") == value(stale, "indices")


@pytest.mark.engine
def test_gigabytes_of_zeros_commit_no_memory(stale):
    assert value(stale, "large_zero_fills") < 32


@pytest.mark.engine
def test_all_that_is_not_computed_is_named(stale):
    assert "the most that it computes" in value(stale, "work_that_is_skipped")
    assert "aten::take could not be computed" in stale.stderr
    value(stale, "late_custom_op")
    assert "_moe_C::topk_softmax" in names(stale, "synthesised")
    assert names(stale, "uncomputed") == {"aten::bitwise_not_", "aten::take", "aten::nonzero"}


def write_torch(folder, cuda):
    """Just enough of a package to stand for a PyTorch whose headers are missing."""
    (folder / "torch").mkdir()
    (folder / "torch" / "version.py").write_text(f"cuda = {cuda!r}\ngit_version = 'none'\n")
    (folder / "torch" / "__init__.py").write_text(
        "from . import version\n__version__ = '0.1'\ncompiled_with_cxx11_abi = lambda: True\n"
    )


def import_torch(run, folder, path, **options):
    environment = os.environ | {"PYTHONPATH": str(folder), "WARPTIME_CACHE": str(folder), "PATH": str(path)}
    code = "import torch; print('went on with', type(torch.__loader__).__name__)"
    return run(sys.executable, "-c", code, env=environment, **options)


@pytest.mark.parametrize(("has_compiler", "cause"), [(False, "g++ is not on the PATH"), (True, "g++ failed")])
def test_a_bridge_that_cannot_be_built_stops_the_run(run, tmp_path, has_compiler, cause):
    write_torch(tmp_path, "13.0")
    path = os.path.dirname(shutil.which("g++")) if has_compiler else tmp_path
    done = import_torch(run, tmp_path, path, status=None)
    assert done.returncode != 0 and "went on" not in done.stdout
    assert cause in done.stderr
    assert not list(tmp_path.rglob("*.so"))


def test_a_cpu_build_and_another_sitecustomize_are_left_alone(run, tmp_path):
    write_torch(tmp_path, None)
    (tmp_path / "sitecustomize.py").write_text("print('theirs ran')\n")
    done = import_torch(run, tmp_path, tmp_path)
    assert "theirs ran\nwent on with SourceFileLoader\n" in done.stdout
    assert not (tmp_path / "bridge").exists()
