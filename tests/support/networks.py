"""Tiny networks with random weights, one of each architecture. Using them needs torch."""

_TRANSFORMER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
_WAVEFORM = _TRANSFORMER | {
    "conv_dim": [8] * 7,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
_CONV_HEADS = {"head_width": 8, "head_count": 2}

# The architecture, features and config of each network.
NETWORKS = {
    "compact": ("compact", "sliding", {"width": 16, "dilations": [1, 2], "full_rate_blocks": 1}),
    "w2v-bert": ("wav2vec2-bert", "stock", _TRANSFORMER),
    "w2v-bert-heads": ("wav2vec2-bert", "window", _TRANSFORMER | _CONV_HEADS),
    "wav2vec2": ("wav2vec2", "waveform", _WAVEFORM),
    "xls-r": (
        "wav2vec2",
        "waveform",
        _WAVEFORM | _CONV_HEADS | {"do_stable_layer_norm": True, "feat_extract_norm": "layer"},
    ),
    "wavlm": ("wavlm", "waveform", _WAVEFORM | {"do_normalize": False}),
    "hubert": ("hubert", "waveform", _WAVEFORM),
}


def build_network(name, types=(), **config_values):
    """Return a seeded model of `NETWORKS` in evaluation mode, and its settings."""
    import torch

    from fpdetect.checkpoints.settings import Settings
    from fpdetect.models.architectures import ARCHITECTURES
    from fpdetect.models.serialization import build_model

    architecture, features, values = NETWORKS[name]
    settings = Settings(features=features, types=types)
    class_names = dict(enumerate(settings.classes))
    config = ARCHITECTURES[architecture].config_class(
        id2label=class_names, **values | config_values
    )
    torch.manual_seed(0)
    return build_model(config), settings


def save_network(directory, name, types=(), **config_values):
    """Write `build_network` as a model directory, and return `directory`."""
    from fpdetect.models.serialization import save_model

    save_model(*build_network(name, types, **config_values), directory)
    return directory
