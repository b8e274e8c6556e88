"""CrisisMMD (Alam et al. 2018): `task_TASK_text_img_SPLIT.tsv`, and each event's annotations."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...documents import Document, Query
from ...documents.records import Record
from ...errors import InputError
from ..dataset import Dataset, Question
from .common import need, parse, split_file

# Task -> its column in an event's annotations, and its question.
TASKS = {
    "informative": ("image_info", "Is this tweet informative for humanitarian aid?"),
    "humanitarian": ("image_human", "Which humanitarian category does this tweet belong to?"),
    "damage": ("image_damage", "How severe is the damage in this tweet's picture?"),
}


class _Post(NamedTuple):
    query: Query
    tweet: str
    label: str
    event: str


def read(folder: Path, split: str, task: str = "informative") -> Dataset:
    """The corpus is the labelled training posts, less any that shares a tweet with a question.

    `split` is dev or test, or an event such as california_wildfires: its annotations are then the questions.
    """
    if split == "train":
        raise InputError("split 'train' is the knowledge base; evaluate on dev or test")
    column, instruction = TASKS[task]
    prefix = f"task_{task}_text_img_"
    training = need(folder, f"{prefix}train.tsv", f"crisismmd_datasplit*/{prefix}train.tsv")
    events = {path.name: path for path in folder.glob("annotations/*.tsv")}
    path = events.get(f"{split}_final_data.tsv") or split_file(training.parent, prefix, split, ".tsv")

    def post(record: Record) -> _Post:
        image, label = ("image", "label") if "label" in record else ("image_path", column)
        query = Query(record["tweet_text"], folder / record[image], record["image_id"])
        return _Post(query, record["tweet_id"], record[label].replace("_", " "), record.get("event_name", ""))

    asked, known = ([p for p in parse(file, post) if p.label not in ("", "nan")] for file in (path, training))
    extra = {"choices": sorted({post.label for post in known + asked}), "instruction": instruction}
    tweets = {post.tweet for post in asked}

    def documents() -> Iterator[Document]:
        for query, tweet, label, _ in known:
            if tweet not in tweets:
                images = [query.image] if query.image else []
                yield Document(query.id, f"{query.text}\nLabel: {label}", images=images, source=training.name)

    questions = [Question(post.query, {}, (post.label,), post.event, extra=extra) for post in asked]
    return Dataset(f"crisismmd-{task}", questions, documents, "choice")
