"""Whether an answer is right, by each benchmark's rule. Every score lies in [0, 1]."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, harmonic_mean

from .dataset import Question, Scoring

_PUNCTUATION = str.maketrans("", "", string.punctuation)
# A sign directly after a digit is a range's dash.
_NUMBER = re.compile(r"(?:(?<![\w.])-)?(?:\d+(?:,\d{3})*(?:\.\d+)?|(?<!\w)\.\d+)(?:[eE][-+]?\d+)?")
_LETTER = re.compile(r"(?i:(?:the )?answer(?: is)?:? *)?[(*]*([A-Z]|[a-z](?=\W*$))(?:[.):*](?!\w)|$)", re.M)
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_EVQA_WORDS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS)}
_EVQA_WORDS |= {"none": "0", "true": "yes", "false": "no", "entailment": "yes", "contradiction": "no"}


def normalize(text: str) -> str:
    """SQuAD's rule: lower case, without ASCII punctuation and articles."""
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split())


def exact_match(reply: str, answers: Sequence[str]) -> float:
    """1 if the reply equals any of the `answers` once both are normalised, and otherwise 0."""
    return float(normalize(reply) in map(normalize, answers))


def f1(reply: str, answers: Sequence[str]) -> float:
    """The best, over `answers`, of 2 |reply ∩ answer| / (|reply| + |answer|), on multisets of words."""
    words = Counter(normalize(reply).split())
    golds = [Counter(normalize(answer).split()) for answer in answers]
    return max(
        1.0 if words == gold else 2 * (words & gold).total() / (words + gold).total() for gold in golds
    )


def in_range(reply: str, low: float, high: float) -> float:
    """InfoSeek's rule: the reply's number, or the range of its first two, is inside, or has IoU ≥ 0.5."""
    numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(reply)[:2]]
    if not numbers:
        return 0.0
    start, end = numbers[0], max(numbers)
    overlap, union = min(end, high) - max(start, low), max(end, high) - min(start, low)
    return float(low <= start <= end <= high or overlap >= 0.5 * union)


def evqa_match(reply: str, answers: Sequence[str], multi_answer: bool) -> float:
    """Encyclopedic-VQA's rule without its BEM model: exact match, or IoU ≥ 0.5 between sets of answers."""

    def members(text: str, separator: str) -> set[str]:
        parts = re.split(separator, text) if multi_answer else [text]
        return set(map(_evqa_normalize, parts)) - {""}

    said = members(reply, r",| and |&&| & ")
    golds = [members(answer, "&&") for answer in answers]
    return float(any(said & gold and len(said & gold) >= 0.5 * len(said | gold) for gold in golds))


def _evqa_normalize(text: str) -> str:
    text = re.sub("[‘’“”´]", "", text.lower()).translate(_PUNCTUATION)
    words = normalize(re.sub(r"\bthe answer is\b", " ", text)).split()
    return " ".join(_EVQA_WORDS.get(word, word) for word in words)


def chosen(reply: str, choices: Sequence[str]) -> str | None:
    """The option that a reply picks: by its letter, its text, or as the only one that the reply contains."""
    letter = _LETTER.match(reply)
    if letter and (row := ord(letter[1].upper()) - ord("A")) < len(choices):
        return choices[row]
    if reply in choices:  # options can differ in nothing but case or punctuation
        return reply
    said, *phrases = (f" {normalize(text.replace('_', ' '))} " for text in (reply, *choices))
    found = [(phrase, choice) for phrase, choice in zip(phrases, choices, strict=True) if phrase in said]
    # "not informative" contains "informative", and does not pick it.
    picks = [choice for phrase, choice in found if not any(phrase != x and phrase in x for x, _ in found)]
    return picks[0] if len(picks) == 1 else None


def score(reply: str, question: Question, scoring: Scoring) -> dict[str, float]:
    """`em` and `f1` for free text; `accuracy` where the benchmark has a rule of its own."""
    answers, extra = question.answers, question.extra
    if scoring == "choice":
        return {"accuracy": float(chosen(reply, extra["choices"]) in answers)}
    scores = {"em": exact_match(reply, answers), "f1": f1(reply, answers)}
    if scoring == "infoseek":
        scores["accuracy"] = in_range(reply, *extra["range"]) if "range" in extra else scores["em"]
    elif scoring == "evqa":
        scores["accuracy"] = evqa_match(reply, answers, bool(extra.get("multi_answer")))
    return scores


def summarize(scored: Sequence[tuple[Question, Mapping[str, float]]], scoring: Scoring) -> dict[str, float]:
    """Means over questions. InfoSeek's accuracy is the harmonic mean of its splits' accuracies."""
    if not scored:
        return {}
    means = {metric: fmean(scores[metric] for _, scores in scored) for metric in scored[0][1]}
    if scoring == "infoseek":
        splits = defaultdict(list)
        for question, scores in scored:
            splits[question.extra.get("data_split")].append(scores["accuracy"])
        means["accuracy"] = float(harmonic_mean([fmean(values) for values in splits.values()]))
    return means
