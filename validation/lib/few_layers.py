"""Cuts a model's config down to a few layers that still have each of its kinds."""

import json
from pathlib import Path
from typing import Any

EXPERT_LAYERS = 2


def layers_needed(text: dict[str, Any]) -> int:
    if text["model_type"] == "gemma3_text":
        return 6
    if text["model_type"] == "llama4_text" or "full_attention_interval" in text:
        return 4
    kinds = text.get("layer_types") or text.get("compress_ratios", [])[: text["num_hidden_layers"]]
    last_new_kind = max((kinds.index(kind) for kind in kinds), default=0)
    dense = text.get("first_k_dense_replace", 0) + text.get("num_hash_layers", 0)
    return int(max(last_new_kind + 1, dense + 1, EXPERT_LAYERS))


def write_few_layers(model: Path, folder: Path) -> Path:
    """A config that names no count of layers is taken to be short already."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in model.glob("*.json"):
        (folder / file.name).write_text(file.read_text())
    config = json.loads((model / "config.json").read_text())
    text = config.get("text_config", config)
    if whole := text.get("num_hidden_layers"):
        layers = min(layers_needed(text), whole)
        text |= {key: value[:layers] for key, value in text.items() if is_by_layer(key, value, whole)}
        text["num_hidden_layers"] = layers
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def is_by_layer(key: str, value: object, layers: int) -> bool:
    """A short list may have that length by chance."""
    return isinstance(value, list) and len(value) == layers and (layers > 8 or "layer" in key)
