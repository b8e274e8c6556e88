import pytest

from mg2rag_pyg.extraction.acronyms import defined_acronyms
from mg2rag_pyg.extraction.spellings import identifiers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We asked the Northern Pilotage Authority (NPA).", ("NPA", "Northern Pilotage Authority")),
        ('The Department of Defense (the "DoD") agreed.', ("DoD", "Department of Defense")),
        ("Track key performance indicators (KPIs).", ("KPI", "key performance indicators")),
        ("The CAB (Change Advisory Board) meets.", ("CAB", "Change Advisory Board")),
        ("RTO: recovery time objective, in hours", ("RTO", "recovery time objective")),
        ("SLA stands for service-level agreement.", ("SLA", "service-level agreement")),
        ("It is made in Leeds (UK) by the crew (HR).", None),
    ],
)
def test_acronyms(text, expected):
    assert list(defined_acronyms(text)) == [expected] * bool(expected)


def test_identifiers():
    names = ["HW-377", "QA812", "ISO 9001", "pg-main", "billing-api", "max_retries", "retryCount"]
    assert identifiers(f"See {', '.join(names)} and `quarry`.") == [*names, "quarry"]
    assert not identifiers(
        "A well-known follow-up of the mid-1990s, in Q3, took 20 minutes in the 19th-century hall."
    )
