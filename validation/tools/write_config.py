"""`write_config.py FOLDER ARCHITECTURE CLASS SIZES`: saves what a config class of transformers gives."""

import json
import sys

import transformers


def main(folder: str, architecture: str, config_class: str, sizes: str) -> None:
    config = getattr(transformers, config_class)(
        architectures=[architecture], dtype="bfloat16", **json.loads(sizes)
    )
    config.save_pretrained(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
