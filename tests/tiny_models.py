"""Real library classes with tiny random weights, saved to a folder as a published model would be."""

import json
import string

import torch
import transformers as hf

LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = {**LAYERS, "image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
CHARACTERS = string.ascii_lowercase + string.digits + ".,?"


def save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


def clip_text(positions):
    """A tokenizer of single characters, and the config of a text tower for it."""
    tokens = ["!", *CHARACTERS, *(f"{c}</w>" for c in CHARACTERS), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = hf.CLIPTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=[])
    ids = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1, "pad_token_id": 0}
    return tokenizer, {**LAYERS, **ids, "vocab_size": len(tokens), "max_position_embeddings": positions}


def clip(folder, seed=0):
    torch.manual_seed(seed)
    tokenizer, text = clip_text(24)
    model = hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=16))
    return save(folder, model, tokenizer, hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE))


def with_code(folder, code, **auto_map):
    """Make a saved model name classes in a Python file of its own. Running the file leaves a mark."""
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()\n{code}")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own", "auto_map": auto_map}))
    return str(folder)


def eva_clip(folder):
    clip(folder)
    (folder / "preprocessor_config.json").unlink()
    code = """
from transformers import CLIPConfig, CLIPModel
class Config(CLIPConfig):
    model_type = "own"
class Model(CLIPModel):
    config_class = Config
    def encode_text(self, ids):
        return self.get_text_features(ids).pooler_output
    def encode_image(self, pixels):
        return self.get_image_features(pixels).pooler_output
"""
    return with_code(folder, code, AutoConfig="own.Config", AutoModel="own.Model")


def open_clip(folder):
    from open_clip import CLIP
    from safetensors.torch import save_file

    torch.manual_seed(0)
    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 32, "head_width": 16, "patch_size": 8},
        "text_cfg": {"context_length": 16, "width": 8, "heads": 2, "layers": 1},
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return f"local-dir:{folder}"


def owl(folder, kind="Owlv2"):
    torch.manual_seed(0)
    tokenizer, text = clip_text(16)
    config = getattr(hf, f"{kind}Config")(text_config=text, vision_config=VISION, projection_dim=32)
    model = getattr(hf, f"{kind}ForObjectDetection")(config)
    for weight in (*model.box_head.parameters(), *model.class_head.parameters()):
        torch.nn.init.normal_(weight, std=0.1)  # the library's own start saturates both heads
    images = getattr(hf, f"{kind}ImageProcessor")(size=SQUARE)
    return save(folder, model, getattr(hf, f"{kind}Processor")(images, tokenizer))


def sam3(folder):
    torch.manual_seed(0)
    tokenizer, text = clip_text(32)
    heads = {"hidden_size": 32, "num_attention_heads": 2}
    block = {**heads, "num_layers": 1, "intermediate_size": 32}
    backbone = {**LAYERS, "image_size": 56, "pretrain_image_size": 56, "window_size": 2}
    config = hf.Sam3Config(
        vision_config={
            "backbone_config": hf.Sam3ViTConfig(**backbone, global_attn_indexes=[0]),
            "fpn_hidden_size": 32,
            "backbone_feature_sizes": [[16, 16], [8, 8], [4, 4]],
        },
        text_config=text,
        geometry_encoder_config=block,
        detr_encoder_config=block,
        detr_decoder_config={**block, "num_queries": 4},
        mask_decoder_config=heads,
    )
    images = hf.Sam3ImageProcessor(size={"height": 56, "width": 56})
    return save(folder, hf.Sam3Model(config), hf.Sam3Processor(images, tokenizer))


def sentence_model(folder, pooling="mean", seed=0):
    """`pooling` is mean, cls or static."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding, Transformer

    torch.manual_seed(seed)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *(f"##{c}" for c in CHARACTERS)]
    tokenizer = hf.BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}, model_max_length=64)
    if pooling == "static":
        layers = [StaticEmbedding(tokenizer, embedding_dim=32)]
    else:
        config = hf.BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **LAYERS)
        layers = [Transformer(save(folder, hf.BertModel(config), tokenizer)), Pooling(32, pooling)]
    SentenceTransformer(modules=layers, device="cpu").save(str(folder), create_model_card=False)
    return str(folder)
