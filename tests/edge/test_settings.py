import os
import time

import pytest

from penward.edge.protocol.errors import Refusal
from penward.edge.runtime.clock import WallClock
from penward.edge.settings import load_settings


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "penward.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "penward.toml")

    return from_text


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('termnal = "a"', "termnal"),
        ("[mqtt]\nprot = 1", "prot"),
        ('[pad]\ndriver = "wacon"', "wacon"),
        ('level = "lax"', "lax"),
        ('[mqtt]\nadmin = ["verify"]', "verify"),
        ('terminal = "a/#"', "terminal"),
        ("state_dir = 3", "state_dir"),
        ('state_dir = "~no-such-user/state"', "state_dir"),
        (r'state_dir = "a\u0000"', "state_dir"),
        ("terminal = till", "line 1"),
        ('[mqtt]\nhost = "broker.example"', "allow_unencrypted"),
        ('[mqtt]\npassword = "x"', "username"),
    ],
)
def test_a_mistake_is_refused_by_name(load, text, named):
    with pytest.raises(Refusal, match=named):
        load(text + "\n")


def test_a_file_saved_on_windows_reads_alike_and_paths_are_beside_it(load, tmp_path):
    settings = load('\ufeffstate_dir = "state"\r\n\r\n[mqtt]\r\nhost = "broker.example"\r\ntls = true\r\n')
    assert settings.state_dir == tmp_path / "state"
    assert settings.mqtt.address == ("broker.example", 8883)


@pytest.mark.parametrize(
    ("text", "taken"),
    [("[mqtt]", True), ("[pad]\n[mqtt]", False), ("[pad]\n[mqtt]\nsent_ink = true", True)],
)
def test_sent_ink_is_taken_by_default_only_where_there_is_no_pad(load, text, taken):
    assert (settings := load(text)).takes_sent_ink(settings.mqtt.sent_ink) == taken


def test_the_date_is_trusted_from_a_synchronisation_until_it_jumps(tmp_path, monkeypatch):
    flag = tmp_path / "synchronized"
    clock = WallClock(flag)
    assert not clock.trusted()
    flag.touch()
    assert clock.trusted()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    assert not clock.trusted()
    os.utime(flag, (time.time(), time.time()))
    assert clock.trusted()


@pytest.mark.parametrize("jump_s", [-86_400, 86_400])
def test_a_date_that_jumped_before_the_daemon_started_is_not_trusted(tmp_path, monkeypatch, jump_s):
    (flag := tmp_path / "synchronized").touch()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + jump_s)
    assert not WallClock(flag).trusted()
