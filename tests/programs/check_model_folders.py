"""Run by the engine's Python: checks the folders that make_model_folder described on standard input."""

import json
import random
import sys

from vllm.benchmarks.datasets import RandomDataset
from vllm.tokenizers import get_tokenizer

PROSE = 'The quick brown fox, who\'d read 42 books on caching, said: "Na\u00efve?"\n\t\u4f60\u597d  x'


def check_vocabulary(tokenizer, model):
    assert len(tokenizer) == model["vocab_size"], len(tokenizer)
    texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    assert all(texts)
    # The 128 bytes outside ASCII are parts of characters, as in any byte-level vocabulary.
    assert texts.count("\ufffd") == 128
    assert len(set(texts)) == len(texts) - 127


def check_round_trips(tokenizer, model):
    assert tokenizer.encode(model["sample_text"]) == model["sample_ids"]
    ids = list(range(model["first_ordinary_id"], model["first_ordinary_id"] + model["ordinary_id_count"]))
    random.Random(0).shuffle(ids)
    assert tokenizer.encode(tokenizer.decode(ids)) == ids
    assert not set(ids) & set(tokenizer.all_special_ids)
    assert tokenizer.decode(tokenizer.encode(PROSE)) == PROSE


def check_clients(tokenizer):
    chat = [{"role": "user", "content": "Hello"}]
    text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    assert text == "user:\nHello\nassistant:\n", text
    chat.append({"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "a"}}]})
    text = tokenizer.apply_chat_template(chat, tools=[{"name": "a"}, {"name": "b"}], tokenize=False)
    assert text == 'tools:\n{"name": "a"}\n{"name": "b"}\nuser:\nHello\nassistant:\n{"name": "a"}\n', text
    requests = RandomDataset(random_seed=0).sample(tokenizer, 50, input_len=512, output_len=8)
    lengths = [len(tokenizer.encode(request.prompt)) for request in requests]
    # It draws from the whole vocabulary, single bytes included, and mends the length as well as it can.
    assert max(abs(length - 512) for length in lengths) <= 5, lengths


for line in sys.stdin:
    model = json.loads(line)
    tokenizer = get_tokenizer(model["folder"])
    check_vocabulary(tokenizer, model)
    check_round_trips(tokenizer, model)
    check_clients(tokenizer)
    print("checked", model["folder"])
