"""Small configs for `predict step`, and a view of its result."""

# A layer has 1024 x (1024 + 2 x 256) + 1024 x 1024 + 3 x 1024 x 4096 = 15,204,352 weights in matrices.
TINY = {
    "model_type": "llama",
    "num_hidden_layers": 4,
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 32000,
    "max_position_embeddings": 4096,
}
MIXTRAL = {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}
DEEPSEEK = {
    "model_type": "deepseek_v3",
    "num_key_value_heads": 8,
    "first_k_dense_replace": 1,
    "n_routed_experts": 16,
    "num_experts_per_tok": 4,
    "moe_intermediate_size": 512,
}
# Three layers of Gated DeltaNet, whose convolution has 2 x 4 x 128 + 8 x 128 = 2,048 channels.
HYBRID = {
    "model_type": "qwen3_5_text",
    "head_dim": 128,
    "linear_num_key_heads": 4,
    "linear_num_value_heads": 8,
    "mamba_ssm_dtype": "float32",
}
NEMOTRON = {
    "model_type": "nemotron_h",
    "hybrid_override_pattern": "ME*-",
    "mamba_num_heads": 32,
    "n_groups": 2,
    "moe_intermediate_size": 512,
    "moe_shared_expert_intermediate_size": 1024,
}
INDEXED = DEEPSEEK | {"model_type": "deepseek_v32", "max_position_embeddings": 65536}
COMPRESSED = {
    "model_type": "deepseek_v4",
    "num_key_value_heads": 1,
    "intermediate_size": ...,
    "compress_ratios": [0, 4, 128, 4],
    "n_routed_experts": 16,
    "num_experts_per_tok": 4,
    "max_position_embeddings": 65536,
}


def shapes(result, name):
    """Each op of this name, as its count and then its shape."""
    return [(op["count"], *op["shape"].values()) for op in result["ops"] if op["name"] == name]
