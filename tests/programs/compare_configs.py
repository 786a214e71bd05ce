"""Run by the engine's Python on pairs of model folders: prints the settings in which each pair differs."""

import json
import sys

from transformers import AutoConfig


def differences(ours, theirs):
    """Of the settings that transformers knows for the model, with its defaults filled in."""
    config, other = AutoConfig.from_pretrained(ours), AutoConfig.from_pretrained(theirs)
    a, b = config.to_dict(), other.to_dict()
    keys = {*type(config)().to_dict(), "quantization_config"}
    return {key: [a.get(key), b.get(key)] for key in keys if a.get(key) != b.get(key)}


folders = sys.argv[1:]
print(json.dumps([differences(*pair) for pair in zip(folders[::2], folders[1::2], strict=True)]))
