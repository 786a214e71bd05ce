"""Runs a program's sections in one process, since importing PyTorch is slow, and prints how each ended."""

import json
import sys
import traceback

import torch


def assert_same(got, expected, what=""):
    """`got` is on the GPU and `expected` on the CPU. Either may be a tensor, a sequence or a number."""
    if isinstance(expected, (tuple, list)):
        assert len(got) == len(expected), what
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, what)
    elif isinstance(expected, torch.Tensor):
        got = got.cpu()
        assert got.dtype == expected.dtype and torch.equal(got, expected), f"{what}: {got} is not {expected}"
    else:
        assert got == expected, f"{what}: {got} is not {expected}"


def run_sections(sections):
    """Arguments on the command line choose among the sections."""
    outcomes = {}
    for section in sections:
        if sys.argv[1:] and section.__name__ not in sys.argv[1:]:
            continue
        try:
            outcomes[section.__name__] = {"value": section()}
        except Exception:
            outcomes[section.__name__] = {"error": traceback.format_exc()}
    print(json.dumps(outcomes))
