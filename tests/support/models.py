"""Model recipes and downloads."""

TINY_RECIPE = """
[model]
features = "stock"
[model.config]
hidden_size = 32
output_hidden_size = 32
intermediate_size = 64
num_hidden_layers = 2
num_attention_heads = 2
conv_depthwise_kernel_size = 7
mask_time_prob = 0.0
[data]
seconds = 2
labels = ["filled_pause"]
[trainer]
max_steps = 60
per_device_train_batch_size = 8
learning_rate = 5e-3
eval_steps = 20
bf16 = false
use_cpu = true
"""


def download_hub_model(hub_id):
    """Download `owner/name[@revision]` and return `hub_id`. Mark the test with `download`."""
    import huggingface_hub

    repo, _, revision = hub_id.partition("@")
    huggingface_hub.snapshot_download(
        repo, revision=revision or None, allow_patterns=["*.json", "*.txt", "*.safetensors"]
    )
    return hub_id
