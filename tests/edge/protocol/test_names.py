import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.edge.protocol.names import searchable, skeleton


@pytest.mark.parametrize(
    "typed",
    [
        "Zoë  O'Neil-Lee",
        " Zoë O'Neil-Lee\u3000",
        "Zoë\u00a0O'Neil-Lee",
        "Zoe\u0308 O'Neil-Lee",
        "\ufeffZo\u200bë \u200d O'Ne\u00adil-Lee\ufe0f\u3164",
        "Zoë O’Neil\u2011Lee",
        "Zoë O´Neil–Lee",
        "Ｚｏë O'Neil-Lee",
        "\u0396\u043e\u0451 \u041e'N\u0435\u0456l-Lee",
    ],
    ids=ascii,
)
def test_names_that_look_the_same_have_one_skeleton(typed):
    assert skeleton(typed) == skeleton("Zoë O'Neil-Lee")


def test_names_and_ids_that_can_be_told_apart_stay_apart():
    names = ["aB3x", "Ab3x", "c-10", "c-1O", "c-l0", "Zoe", "Zoë", "Anna Lee", "AnnaLee", "Анна", "李", "季"]
    assert len(set(map(skeleton, names))) == len(names)


@given(st.text(), st.sampled_from(["NFC", "NFD"]))
def test_no_normal_form_changes_a_skeleton(name, form):
    assert skeleton(unicodedata.normalize(form, name)) == skeleton(name) == skeleton(skeleton(name))


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("ZOE o'n", "Zoë  O’Neil"),
        ("lukasz", "Łukasz"),
        ("strauss", "Strauß"),
        ("isik", "IŞIK"),
        ("ipek yil", "İpek Yılmaz"),
        ("анна", "АННА"),
        ("οδυσ", "Οδυσσέας"),
        ("민", "김민수"),
    ],
)
def test_a_name_is_found_by_any_part_without_case_or_accents(query, name):
    assert searchable(query) in searchable(name)
    assert searchable(query) not in searchable("Anna Lee")
