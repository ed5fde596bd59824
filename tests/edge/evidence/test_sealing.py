import subprocess
import sys

import pytest

from penward.edge.evidence.ink import canonical_ink
from penward.edge.evidence.sealing import check_recipient, new_key_pair, unseal
from penward.edge.protocol.errors import Mistake
from tests.edge.evidence.sale import IDENTITY, INK, RECIPIENT, REFERENCES, sale


def test_only_the_private_key_opens_the_ink_and_three_references():
    _, sealed = sale()
    other = new_key_pair()[1]
    opened = unseal(sealed, other + IDENTITY.replace("\n", "\r\n"))
    assert [opened.ink, *opened.references] == list(map(canonical_ink, [INK, *REFERENCES[:3]]))
    with pytest.raises(Mistake, match="does not open"):
        unseal(sealed, other)
    for text in ("", RECIPIENT, IDENTITY[:-9]):
        with pytest.raises(Mistake, match="no readable private key"):
            unseal(sealed, text)


def test_a_setting_must_be_a_whole_public_key_and_a_secret_is_not_repeated():
    check_recipient(f" {RECIPIENT}\n")
    for text in ("", RECIPIENT[:-1], "ab" * 32):
        with pytest.raises(Mistake, match="not an age public key"):
            check_recipient(text)
    with pytest.raises(Mistake, match="private half") as refused:
        check_recipient(secret := IDENTITY.split()[-1])
    assert secret[-20:] not in str(refused.value)


def test_importing_loads_neither_age_nor_numpy():
    program = """
import sys, penward.edge.cli.check, penward.edge.evidence.checking, penward.edge.protocol.names
print(*{"pyrage", "numpy", "PIL"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", program]).split() == []
