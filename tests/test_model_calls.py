"""A header can declare what a later folder defines, so the model's order is also checked on its objects."""

import graphlib
import subprocess

import pytest
from conftest import BUILD, ROOT

ORDER = ["gpu", "price", "learned", "llm", "profile", "step"]


@pytest.fixture(scope="module")
def calls():
    """The files that each file calls."""
    homes, wanted = {}, {}
    for path in (ROOT / "model").glob("*/*.c"):
        name = f"{path.parent.name}/{path.name}"
        lines = subprocess.check_output(
            ["nm", "-gP", BUILD / f"model/CMakeFiles/wt_model.dir/{name}.o"], text=True
        )
        symbols = [line.split()[:2] for line in lines.splitlines()]
        homes |= {symbol: name for symbol, kind in symbols if kind != "U"}
        wanted[name] = [symbol for symbol, kind in symbols if kind == "U"]
    return {
        name: {homes[symbol] for symbol in symbols if symbol in homes} for name, symbols in wanted.items()
    }


def test_no_call_goes_to_a_later_folder(calls):
    pairs = [(caller, callee) for caller, callees in calls.items() for callee in callees]
    rank = {name: ORDER.index(name.split("/")[0]) for name in calls}
    assert len(pairs) > 50 and [pair for pair in pairs if rank[pair[1]] > rank[pair[0]]] == []


def test_the_files_of_a_step_form_no_ring(calls):
    step = {name: callees for name, callees in calls.items() if name.startswith("step/")}
    order = list(graphlib.TopologicalSorter(step).static_order())
    assert order.index("step/sink.c") < order.index("step/step.c")
