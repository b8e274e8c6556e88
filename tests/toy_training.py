"""Two small benchmarks with their indexes, a tiny generator, and checkpoints with random weights."""

import json
from itertools import permutations

import torch
from fakes import COLOURS, fake_models, picture

from mg2rag_pyg import Document, Index
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.retrieval.dualg.checkpoint import Checkpoint, encoders_in_use, save_checkpoint

NAMES = [a + b for a in ("Bar", "Dol", "Fen", "Gal", "Kor", "Lum") for b in ("ic", "ow", "et", "an", "us")]


def films():
    """Two hops. A review has more of each question's words than its gold documents have."""
    for name in NAMES:
        texts = {
            "film": (f"{name}a", f"{name}a is a film. It is by {name}son."),
            "person": (f"{name}son", f"{name}son makes things. She comes from {name}ville."),
            "review": ("", f"Where was the director of the film {name}a born? Nobody says where."),
        }
        documents = [{"_id": f"{kind}-{name}", "title": t, "text": text} for kind, (t, text) in texts.items()]
        query = {"text": f"Where was the director of the film {name}a born?", "answers": [f"{name}ville"]}
        yield documents, query, [f"film-{name}", f"person-{name}"]


def flags(folder):
    for name, (left, right) in zip(NAMES, permutations(COLOURS, 2), strict=False):
        picture(left, right).save(folder / f"{name}.png")
        text = f"The flag of {name} is {left} on the left. It is {right} on the right."
        document = {"_id": name, "title": name, "text": text, "images": [f"{name}.png"]}
        yield [document], {"text": "Which flag is this?", "image": f"{name}.png"}, [name]


def write_benchmark(folder, cases):
    (folder / "qrels").mkdir(parents=True)
    corpus, queries, qrels = [], [], ["query-id\tcorpus-id\tscore"]
    for number, (documents, query, gold) in enumerate(cases):
        corpus += map(json.dumps, documents)
        queries.append(json.dumps({"_id": f"q{number}", **query}))
        qrels += [f"q{number}\t{id}\t1" for id in gold]
    for name, lines in ("corpus.jsonl", corpus), ("queries.jsonl", queries), ("qrels/train.tsv", qrels):
        (folder / name).write_text("\n".join(lines) + "\n")


def toy_benchmarks(folder):
    for name, cases in ("films", films()), ("flags", flags(folder / "flags")):
        write_benchmark(folder / name, cases)
        documents = read_documents([folder / name / "corpus.jsonl"])
        Index.build(documents, folder / "indexes" / name, progress=False, **fake_models())
    paths = {"data": folder, "indexes": folder / "indexes", "cache": folder / "cache"}
    return {"datasets": ["films", "flags"], "validation": 0.25, "batch_size": 8} | {
        name: str(path) for name, path in paths.items()
    }


def toy_generator(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

    words = ["<pad>", "<unk>", *(name + end for name in NAMES for end in ("a", "son", "ville"))]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(words), decoder_start_token_id=0, **sizes)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


def mixed_index(folder, **models):
    """Films, and flags of several chunks with an image each."""
    documents = [Document(d["_id"], d["text"], d["title"]) for own, _, _ in films() for d in own]
    for name, (left, right) in zip(NAMES, permutations(COLOURS, 2), strict=False):
        text = " ".join(
            f"The flag of {name} is {left} in year {year} and was {right} before." for year in range(12)
        )
        documents.append(Document(name, text, name, [picture(left, right)]))
    return Index.build(documents, folder, progress=False, **fake_models() | models)


def random_checkpoint(index, folder, *, trained=True, settings=None, **network):
    checkpoint = Checkpoint(encoders=encoders_in_use(index.graph), network=network, **settings or {})
    torch.manual_seed(0)
    weights = checkpoint.build().state_dict()
    if trained:
        weights = {name: value + torch.randn_like(value) / 4 for name, value in weights.items()}
    save_checkpoint(folder, checkpoint, weights)
    return folder
