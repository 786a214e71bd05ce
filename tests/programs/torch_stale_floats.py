"""Checks what the bridge makes of floats that nobody computed, and of work that it cannot do."""

import importlib.util
from pathlib import Path

import torch
from torch_sections import assert_same, run_sections

VOCABULARY = 32000


def stale(*shape):
    """Floats that only a kernel wrote, over memory that holds NaNs."""
    bits = torch.full(shape, -1, dtype=torch.int32, device="cuda")
    return torch.mul(bits.view(torch.float32), 2, out=bits.view(torch.float32))


def resident_mib():
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


def assert_indices(indices, limit, distinct):
    rows = indices.cpu().reshape(-1, indices.shape[-1])
    assert rows.min() >= 0 and rows.max() < limit
    assert not distinct or all(row.unique().numel() == row.numel() for row in rows)


def indices():
    logits = stale(4, VOCABULARY)
    single = [logits.argmax(-1), logits.max(1)[1], logits.multinomial(3, replacement=True)]
    several = [logits.topk(50)[1], logits.multinomial(20), logits.sort(descending=True)[1]]
    for picks in single:
        assert_indices(picks, VOCABULARY, distinct=False)
        assert picks.unique().numel() > 1
    for picks in several:
        assert_indices(picks, VOCABULARY, distinct=True)
    assert_indices(logits[:, :9].topk(4, dim=0)[1].t(), 4, distinct=True)
    assert_indices(logits.argmin(0), 4, distinct=False)
    return [picks[..., :4].tolist() for picks in single + several]


def indices_in_a_graph():
    logits, graph = stale(8, VOCABULARY), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        following = logits.argmax(-1) + 1
    replays = []
    for _ in range(2):
        graph.replay()
        assert_indices(following - 1, VOCABULARY, distinct=False)
        replays.append(following.tolist())
    assert replays[0] != replays[1]


def predicates():
    for x in (stale(3), stale(4, VOCABULARY)):
        assert not x.isnan().any() and not x.isinf().any() and x.isfinite().all()
        assert (x >= 0).all() and not (x < 0).any() and (x.abs().max() < 1e4).item()
        assert torch.allclose(x, x) and torch.equal(x, x) and x.any()
        assert not x.long().any()
    assert torch.normal(stale(3), stale(3)).shape == (3,)


def floats_become_stale():
    """A tensor is known only until a skipped kernel writes it, or its memory is handed out again."""
    x = torch.zeros(100, device="cuda")
    assert (x == 0).all()
    x[:50] += stale(50)
    assert not (x[:50] == 0).any()
    address = x.zero_().data_ptr()
    del x
    again = torch.empty(100, device="cuda")
    assert again.data_ptr() == address and not (again == 0).any()


def large_zero_fills():
    before = resident_mib()
    cache = torch.zeros(4 << 30, dtype=torch.int8, device="cuda")
    table = torch.zeros(1024, 1 << 17, dtype=torch.int32, device="cuda")
    rows = torch.tensor([3, 1000], device="cuda")
    table.index_fill_(0, torch.arange(1024, device="cuda"), 0)
    table[rows, rows] = 7
    table[5, -1] = 9
    assert_same(table[rows, rows], torch.tensor([7, 7], dtype=torch.int32))
    table[9, 9] = 1
    assert table.index_fill_(0, rows[:1] + 6, 0)[[9, 3], [9, 3]].tolist() == [0, 7]
    table[:, : 1 << 16].zero_()
    cache.view(2, -1)[1].fill_(0)
    weights = torch.randn(16384, 16384, device="cuda") * 2
    assert table[rows].sum().item() == 0 and table[5, -1].item() == 9 and weights.numel() > 0
    return resident_mib() - before


def work_that_is_skipped():
    before = resident_mib()
    torch.empty(1 << 28, dtype=torch.int32, device="cuda").bitwise_not_()
    assert resident_mib() - before < 16
    numbers = torch.arange(1, 5, device="cuda")
    assert numbers.take(numbers + 100).tolist() == [0, 0, 0, 0]
    try:
        torch.empty(1 << 28, dtype=torch.bool, device="cuda").nonzero()
    except RuntimeError as error:
        return str(error)


def late_custom_op():
    """The op is called straight after its library loads, with no other op in between."""
    weights, scores = stale(4, 2), stale(4, 8)
    experts, sources = torch.empty(2, 4, 2, dtype=torch.int32, device="cuda")
    folder = Path(importlib.util.find_spec("vllm").origin).parent
    torch.ops.load_library(next(folder.glob("_moe_C*.so")))
    torch.ops._moe_C.topk_softmax(weights, experts, sources, scores, False, None, None)


def generation():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=1024,
        intermediate_size=2048,
        num_hidden_layers=2,
        num_attention_heads=8,
        num_key_value_heads=2,
        pad_token_id=0,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
    prompts = torch.tensor([[1, 11, 12, 13, 14, 15], [0, 0, 0, 1, 21, 22]])
    sampling = {"do_sample": True, "temperature": 0.8, "top_k": 50, "top_p": 0.9, "repetition_penalty": 1.1}
    for batch, options in ((prompts[:1], {}), (prompts, {}), (prompts, sampling)):
        ids = batch.cuda()
        output = model.generate(ids, attention_mask=(ids != 0).long(), max_new_tokens=24, **options).cpu()
        assert output.shape == (len(batch), 6 + 24), options
        assert_same(output[:, :6], batch)
        assert output[:, 6:].min() > config.eos_token_id and output.max() < VOCABULARY


run_sections(
    [
        indices,
        indices_in_a_graph,
        predicates,
        floats_become_stale,
        large_zero_fills,
        work_that_is_skipped,
        late_custom_op,
        generation,
    ]
)
