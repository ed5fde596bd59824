"""Finding writers by parts of their names."""

import random


def test_every_page_of_a_search_agrees_with_a_plain_scan(desk):
    draw = random.Random(0)
    names = list(dict.fromkeys("".join(draw.choices("aBcé", k=draw.randint(1, 7))) for _ in range(80)))
    for name in names:
        desk.add(name)
    desk.ask("writers", search="a")  # so that the erasures are from an index that holds them
    for name in names[::9]:
        desk.ask("erase", writer=name)
    del names[::9]
    names.insert(0, "ada")  # whom the desk starts with
    for _ in range(40):
        words = ["".join(draw.choices("abce", k=draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
        found, after = [], 0
        while after is not None:
            page = desk.ask("writers", search=" ".join(words).upper(), after=after, limit=7)
            found, after = found + [each["writer"] for each in page["writers"]], page["next"]
        assert found == [name for name in names if all(w in name.lower().replace("é", "e") for w in words)]
