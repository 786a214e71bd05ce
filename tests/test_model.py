"""The catalogue, against the published figures that it comes from."""

import csv
import json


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
