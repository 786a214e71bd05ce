"""The generated model folder, and its tokenizer in the real libraries."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAMS

TINY = {"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 64, "num_attention_heads": 2}
TINY |= {"vocab_size": 4000, "bos_token_id": 100, "eos_token_id": [3000, 2], "auto_map": {"AutoModel": "a.B"}}


@pytest.fixture
def make(tmp_path):
    """Makes the folders of some models in a cache of its own, and describes each."""
    env = os.environ | {"WARPTIME_CACHE": str(tmp_path / "cache"), "HF_HUB_CACHE": str(tmp_path / "hub")}

    def call(*models):
        command = [BUILD / "tests" / "make_model_folder", *models]
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True, timeout=120)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return call


def model_in(folder, config, indent=None):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config, indent=indent))
    return folder


def contents(folder):
    return {path.name: json.loads(path.read_text()) for path in Path(folder).iterdir()}


def test_the_path_depends_on_the_contents_alone(make, tmp_path):
    first, reordered, deeper, quantised = make(
        model_in(tmp_path / "a", TINY),
        model_in(tmp_path / "b", dict(reversed(TINY.items())), indent=8),
        model_in(tmp_path / "c", TINY | {"num_hidden_layers": 2}),
        quantised_model(tmp_path / "d"),
    )
    assert first["folder"] == reordered["folder"]
    assert len({first["folder"], deeper["folder"], quantised["folder"]}) == 3
    files = contents(quantised["folder"])
    assert files["config.json"] == {key: value for key, value in TINY.items() if key != "auto_map"}
    assert files["hf_quant_config.json"] == {"quantization": {"quant_algo": "FP8"}}
    assert files["generation_config.json"] == {"temperature": 0.6}


def quantised_model(folder):
    model_in(folder, TINY)
    (folder / "hf_quant_config.json").write_text('{"quantization": {"quant_algo": "FP8"}}')
    (folder / "generation_config.json").write_text('{"temperature": 0.6}')
    return folder


def test_runs_that_race_each_find_it_complete(make):
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: contents_of_finished(make("mistral-7b")[0]["folder"]), range(4)))
    assert all(files == seen[0] for files in seen)
    assert len(seen[0]["tokenizer.json"]["model"]["vocab"]) == 32000


def contents_of_finished(folder):
    """Leaves out the temporary files of runs that are still writing."""
    return {path.name: json.loads(path.read_text()) for path in Path(folder).glob("*.json")}


def test_a_damaged_folder_is_mended(make):
    folder = Path(make("mistral-7b")[0]["folder"])
    intact, untouched = contents(folder), (folder / "config.json").stat()
    (folder / "tokenizer.json").write_text("{")
    (folder / "tokenizer_config.json").unlink()
    make("mistral-7b")
    assert contents(folder) == intact
    assert (folder / "config.json").stat().st_ino == untouched.st_ino


@pytest.mark.engine
def test_the_tokenizer_works_in_vllm(make, engine_bin, tmp_path):
    # transformers swaps in its own tokenizer class for Qwen2, and has special cases for Mistral.
    models = make("llama-3.1-8b", "qwen2.5-0.5b", "mistral-7b", model_in(tmp_path / "tiny", TINY))
    done = subprocess.run(
        [engine_bin / "python", PROGRAMS / "check_model_folders.py"],
        input="\n".join(map(json.dumps, models)),
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("checked ") == len(models)


@pytest.mark.engine
def test_presets_equal_the_published_configs(make, engine_bin, shared_data):
    makers = ("deepseek-ai", "meta-llama", "mistralai", "openai", "google", "Qwen")
    no_preset = ("FP8", "2507", "Qwen3.5", "Llama-4", "27b")
    published = [
        folder
        for folder in sorted((shared_data / "models").iterdir())
        if folder.name.startswith(makers) and not any(part in folder.name for part in no_preset)
    ]
    presets = make(*(folder.name.replace("--", "/") for folder in published))
    pairs = [
        path for ours, theirs in zip(presets, published, strict=True) for path in (ours["folder"], theirs)
    ]
    command = [engine_bin / "python", PROGRAMS / "compare_configs.py", *pairs]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=600)
    assert len(published) >= 30
    # A preset stops at the chat model's tokens too. The rest are of no effect, or for training.
    harmless = {"_name_or_path", "bos_token_id", "eos_token_id", "max_window_layers", "router_aux_loss_coef"}
    harmless |= {"initializer_range", "use_cache"}
    # What vLLM chooses itself: bf16 unless a 16-bit type is stated, and Mixtral's head size.
    implied = [["bfloat16", "float32"], ["bfloat16", None], [128, None]]
    found = {
        (folder.name, key): values
        for folder, differences in zip(published, json.loads(done.stdout), strict=True)
        for key, values in differences.items()
        if key not in harmless and values not in implied
    }
    assert found == {}
