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


EVA_CLIP = """
import torch
from torch import nn
from transformers import PretrainedConfig, PreTrainedModel

class TowerConfig(PretrainedConfig):
    def __init__(self, **values):
        super().__init__(**values)

class Config(PretrainedConfig):
    model_type = "own"
    def __init__(self, text_config=None, vision_config=None, **values):
        super().__init__(**values)
        self.text_config = TowerConfig(**text_config or {})
        self.vision_config = TowerConfig(**vision_config or {})

class Embeddings(nn.Module):
    def __init__(self, content, positions):
        super().__init__()
        self.content, self.position_embedding = content, nn.Embedding(positions, 16)
        self.register_buffer("position_ids", torch.arange(positions).expand((1, -1)), persistent=False)
    def forward(self, inputs):
        return (self.content(inputs) + self.position_embedding(self.position_ids)).tanh().mean(1)

class Model(PreTrainedModel):
    config_class = Config
    base_model_prefix = "clip"
    _keys_to_ignore_on_load_missing = [r"position_ids"]
    def __init__(self, config):
        super().__init__(config)
        text = config.text_config
        self.text_model = Embeddings(nn.Embedding(text.vocab_size, 16), text.max_position_embeddings)
        self.vision_model = Embeddings(nn.Linear(8 * 8 * 3, 16), 16)
        self.post_init()
    def _init_weights(self, module):
        if isinstance(module, Embeddings):
            module.content.weight.data.normal_(std=0.1)
            module.position_embedding.weight.data.normal_(std=0.1)
    def encode_text(self, input_ids):
        return self.text_model(input_ids)
    def encode_image(self, pixel_values):
        return self.vision_model(nn.functional.unfold(pixel_values, 8, stride=8).mT)
"""


def eva_clip_model():
    """EVA-CLIP's shape, which is that of transformers 4: `position_ids` is not saved, and a module's
    `_init_weights` writes to the `.data` of its children.
    """
    classes = {"__name__": __name__}
    exec(EVA_CLIP, classes)
    torch.manual_seed(0)
    return classes["Model"](classes["Config"](clip_text(24)[1], VISION)).eval()


def eva_clip(folder):
    """As published: pickled shards, a tokenizer, and no image processor."""
    tokenizer, text = clip_text(24)
    tokenizer.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"text_config": text, "vision_config": VISION}))
    weights = eva_clip_model().state_dict()
    shards = {name: f"pytorch_model-{name.split('.')[0]}.bin" for name in weights}
    for shard in set(shards.values()):
        torch.save({name: weights[name] for name in weights if shards[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    return with_code(folder, EVA_CLIP, AutoConfig="own.Config", AutoModel="own.Model")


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


def bert_tokenizer(**options):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *(f"##{c}" for c in CHARACTERS)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    return hf.BertTokenizer(vocab=vocabulary, model_max_length=64, **options)


def sentence_model(folder, pooling="mean", seed=0):
    """`pooling` is mean, cls or static."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding, Transformer

    torch.manual_seed(seed)
    tokenizer = bert_tokenizer()
    if pooling == "static":
        layers = [StaticEmbedding(tokenizer, embedding_dim=32)]
    else:
        config = hf.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=64, **LAYERS)
        layers = [Transformer(save(folder, hf.BertModel(config), tokenizer)), Pooling(32, pooling)]
    SentenceTransformer(modules=layers, device="cpu").save(str(folder), create_model_card=False)
    return str(folder)


def router(folder):
    """A static tower for queries, and a transformer for documents."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Router

    towers = [list(SentenceTransformer(sentence_model(folder / kind, kind))) for kind in ("static", "mean")]
    model = SentenceTransformer(modules=[Router.for_query_document(*towers)], device="cpu")
    model.save(str(folder / "router"), create_model_card=False)
    return str(folder / "router")


def llava(folder):
    """A chat model whose reply, a few characters, depends on all of its text and images."""
    torch.manual_seed(0)
    tokenizer = bert_tokenizer(extra_special_tokens={"image_token": "<image>"})
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    text = hf.LlamaConfig(**LAYERS, vocab_size=len(tokenizer), initializer_range=0.3)
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**VISION),
        text_config=text,
        image_token_index=tokenizer.image_token_id,
        vision_feature_layer=-1,
    )
    model = hf.LlavaForConditionalGeneration(config)
    generation, end = model.generation_config, tokenizer.sep_token_id
    generation.suppress_tokens = [token for token in tokenizer.all_special_ids if token != end]
    generation.eos_token_id, generation.min_new_tokens = end, 6
    generation.sequence_bias = [[[end], 1000.0]]  # so it ends as soon as it may
    template = (
        "{% for part in messages[0].content %}{% if part is string %}{{ part }}"
        "{% elif part.type == 'text' %}{{ part.text }}{% else %}<image>{% endif %}{% endfor %}"
    )
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template,
    )
    return save(folder, model, processor)
