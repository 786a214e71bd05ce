"""Run by the engine's Python on model folders: prints what transformers builds from each, without memory."""

import json
import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM


def describe(folder):
    config = AutoConfig.from_pretrained(folder).get_text_config()
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    types = getattr(config, "layer_types", None)
    if not types:
        windowed = getattr(config, "sliding_window", None)
        types = ["sliding_attention" if windowed else "full_attention"] * config.num_hidden_layers
    return {"parameters": model.num_parameters(), "full_layers": types.count("full_attention")}


print(json.dumps([describe(folder) for folder in sys.argv[1:]]))
