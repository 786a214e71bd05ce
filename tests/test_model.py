"""The catalogue and the cost model, against the published figures that they come from."""

import csv
import json
import subprocess

from conftest import BUILD


def test_the_catalogue_has_every_published_figure(warptime, shared_data):
    catalogue = {gpu["gpu"]: gpu for gpu in json.loads(warptime("gpus", "--json", "-").stdout)["gpus"]}
    with (shared_data / "gpus.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(catalogue) == [row["gpu"] for row in rows]
    for row in rows:
        gpu = catalogue[row["gpu"]]
        del row["source"]
        assert gpu["assumed"] == [key for key, cell in row.items() if not cell]
        for key, cell in row.items():
            assert gpu[key] == type(gpu[key])(cell) if cell else gpu[key] > 0, (row["gpu"], key)


def test_errors_on_measured_kernels_stay_small(shared_data):
    command = [BUILD / "tests" / "kernel_errors", "--quick", shared_data / "kernels"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if " | yes | " in line]
    median_percent = {(row[0], row[1]): float(row[5]) for row in rows}
    for gpu in ("a100-sxm-80gb", "l40s", "h200-sxm"):
        assert median_percent["GEMM, LLM-sized, m to 64", gpu] < 8
        assert median_percent["GEMM, LLM-sized, m 65 to 8192", gpu] < 10
        assert median_percent["attention, decode", gpu] < 11
        assert median_percent["attention, prefill", gpu] < 11
    assert median_percent["attention, mixed", "rtx-4090"] < 11
    assert median_percent["element-wise", "h200-sxm"] < 11
    assert median_percent["copy", "v100-pcie-32gb"] < 3
