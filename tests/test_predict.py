"""warptime predict, as a user calls it."""

import csv
import io
import json

import pytest

ADDED = ["predicted_us", "floor_us", "provenance"]
ATTENTION = "heads,kv_heads,head_dim"
TABLES = {
    "gemm": "m,n,k,dtype\n16,4096,4096,int4_wo\n",
    "attention_prefill": f"batch,query_tokens,{ATTENTION},window_tokens\n2,1024,32,8,128,0\n",
    "attention_decode": f"batch,context_tokens,{ATTENTION},window_tokens\n2147483648,1024,32,8,128,0\n",
    "attention_mixed": f"prefill_tokens,prefill_cached_tokens,decode_batch,context_tokens,{ATTENTION}\n"
    "512,0,8,900,32,8,128\n",
    "mla": "batch,query_tokens,context_tokens,heads,qk_dim,v_dim\n8,1,4096,16,576,512\n",
    "moe": "tokens,hidden,intermediate,experts,top_k,gated,tp,ep\n64,2048,768,128,8,1,1,2\n",
    "elementwise": "kernel,tokens,width\nrms_norm,64,4096\n",
    "collectives": "op,message_bytes,gpus,gpus_per_node\nall_reduce,1048576,8,8\n",
    "host_copies": "kernel,message_bytes\npinned_host_to_device,1048576\n",
    "linear_attention": "kernel,family,phase,batch,query_tokens,k_heads,k_dim,v_heads,v_dim,conv_width\n"
    "chunk_gated_delta_rule,gdn,prefill,2,1024,16,128,32,128,4\n",
    "sparse_attention": "op,batch,query_tokens,cached_tokens,heads,qk_dim,v_dim,top_k\n"
    "index_top_k,2,64,8192,,,,2048\n",
    "all_to_all": "kernel,op,tokens,hidden,experts,top_k,gpus,nodes,sms\n"
    "deepep_low_latency,dispatch,64,7168,256,8,8,1,\n",
}


@pytest.fixture
def predict(warptime, tmp_path):
    def call(family, text, *flags, **options):
        path = tmp_path / "shapes.csv"
        path.write_text(text)
        return warptime("predict", family, path, *flags, **options)

    return call


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.mark.parametrize("family", TABLES)
def test_every_family_is_priced_above_its_floor(predict, family):
    (row,) = rows_of(predict(family, TABLES[family], "--gpu", "h100-sxm"))
    assert list(row) == TABLES[family].splitlines()[0].split(",") + ADDED
    assert 0 < float(row["floor_us"]) <= float(row["predicted_us"]) < float("inf")
    assert row["provenance"] in ("learned", "extrapolated", "analytical")


def test_rows_keep_their_order_and_their_own_cells(predict):
    text = 'note,gpu,m,n,k\n"big, ""square""",h100-sxm,8192,8192,8192\n,L4,1,64,64\n'
    done = predict("gemm", text)
    big, small = rows_of(done)
    assert (big["note"], small["note"], small["gpu"]) == ('big, "square"', "", "L4")
    assert float(big["floor_us"]) == pytest.approx(2 * 8192**3 / 989e6)
    assert float(big["predicted_us"]) > 100 * float(small["predicted_us"])
    assert predict("gemm", done.stdout).stdout == done.stdout


def test_the_gpu_option_overrides_the_column_and_says_so(predict, warptime, tmp_path):
    gpus = json.loads(warptime("gpus", "--json", "-").stdout)["gpus"]
    spec = next(gpu for gpu in gpus if gpu["gpu"] == "h100-sxm") | {"gpu": "mine", "bf16_tflops": 500}
    (tmp_path / "mine.json").write_text(json.dumps(spec))
    done = predict("gemm", "gpu,m,n,k\nt4,8192,8192,8192\n", "--gpu", tmp_path / "mine.json")
    assert float(rows_of(done)[0]["floor_us"]) == pytest.approx(2 * 8192**3 / 500e6)
    assert "names another" in done.stderr


def test_json_has_the_same_prices(predict):
    (row,) = rows_of(predict("moe", TABLES["moe"], "--gpu", "b200"))
    result = json.loads(predict("moe", TABLES["moe"], "--gpu", "b200", "--json", "-").stdout)
    (priced,) = result["rows"]
    assert (result["family"], priced["gpu"], priced["experts"]) == ("moe", "b200", 128)
    assert priced["predicted_us"] == pytest.approx(float(row["predicted_us"]))


@pytest.mark.parametrize(
    ("family", "text", "flags", "message"),
    [
        ("gemm", "gpu,m,n,k\nt4,1,1,1\nt4,-1,1,1\n", [], "shapes.csv:3: m "),
        ("gemm", TABLES["gemm"], [], "give --gpu"),
        ("gemm", TABLES["gemm"], ["--gpu", "h100"], "did you mean"),
        ("gemm", TABLES["gemm"], ["--gpu", "t4", "--cost-model", "absent.model"], "absent.model"),
        ("gemm", TABLES["gemm"], ["--gpu", "t4", "more.csv"], "one file"),
        ("gemm", TABLES["moe"], ["--gpu", "t4"], "that of moe, not gemm"),
        ("host_copies", TABLES["collectives"], ["--gpu", "t4"], "that of collectives"),
        ("gem", TABLES["gemm"], [], "Did you mean gemm"),
    ],
)
def test_bad_input_is_refused_with_nothing_printed(predict, family, text, flags, message):
    done = predict(family, text, *flags, status=2)
    assert message in done.stderr and done.stdout == ""
