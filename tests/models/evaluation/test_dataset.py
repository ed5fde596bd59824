import json
import shutil
import zipfile

import numpy as np
import pytest

from penward.models import Signature
from penward.models.errors import DatasetError
from penward.models.evaluation import dataset as limits
from penward.models.evaluation.dataset import load_dataset
from penward.models.evaluation.profile import pad_profile


def svc(width_mm):
    """A Task 1 file of four columns, known by its width."""
    return f"2\r\n0 0 0 0\r\n{100 * width_mm} 0 10 1\r\n"


def folder_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def zip_of(root, files):
    return shutil.make_archive(root / "packed", "zip", folder_of(root / "loose", files))


def widths(dataset):
    return {
        writer.name: [
            [dataset.signatures[at].width_mm for at in kind] for kind in (writer.genuine, writer.forgeries)
        ]
        for writer in dataset.writers
    }


@pytest.fixture(params=[folder_of, zip_of])
def load(request, tmp_path):
    return lambda files: load_dataset(request.param(tmp_path, files))


def test_the_shared_sample_has_five_writers_of_two_visits(shared_data):
    dataset = load_dataset(shared_data / "svc2004" / "Sample.zip")
    assert [(len(w.genuine), w.first_visit, len(w.forgeries)) for w in dataset.writers] == [(20, 10, 20)] * 5


def test_svc_files_are_found_in_any_case_and_depth_among_stray_files(load):
    files = {
        "a/b/U2S11.TXT": svc(11),
        "a/b/u2s2.txt": svc(2),
        "a/b/U2S21.Txt": svc(21),
        "a/U10S1.TXT": svc(1),
    }
    strays = ["README.txt", "a/b/Thumbs.db", "__MACOSX/a/b/._U2S2.TXT", "a/b/U2S3.TXT.bak"]
    dataset = load(files | dict.fromkeys(strays, "junk"))
    assert widths(dataset) == {"U2": [[2, 11], [21]], "U10": [[1], []]}
    assert [writer.first_visit for writer in dataset.writers] == [1, 1]


def test_a_writer_number_used_in_two_tasks_is_two_writers(load):
    dataset = load({"Task1/U1S1.TXT": svc(1), "Task2/U1S1.TXT": svc(2)})
    assert widths(dataset) == {"Task1/U1": [[1], []], "Task2/U1": [[2], []]}


def test_a_users_folders_may_mix_formats_and_are_read_in_natural_order(load):
    as_json = json.dumps({"t": [0, 1], "x": [0, 9], "y": [0, 0], "contact": [True, True]})
    files = {"ann/Genuine/10.txt": svc(10), "ann/Genuine/9.json": as_json, "ann/FORGERIES/by-bo/1": svc(1)}
    strays = ["ann/Genuine/.DS_Store", "ann/Genuine/scan.png", "ann/Genuine/notes.txt", "ann/consent.txt"]
    dataset = load(files | {"bo/genuine/x": svc(3)} | dict.fromkeys(strays, "junk"))
    assert widths(dataset) == {"ann": [[9, 10], [1]], "bo": [[3], []]}
    assert dataset.ignored == ("ann/consent.txt",)


def test_a_zip_with_backslashes_reads_like_any_other(tmp_path):
    with zipfile.ZipFile(tmp_path / "windows.zip", "w") as archive:
        archive.writestr("ann\\genuine\\", "")
        archive.writestr("ann\\genuine\\1.txt", svc(7))
    assert widths(load_dataset(tmp_path / "windows.zip")) == {"ann": [[7], []]}


def test_a_folder_name_that_is_not_utf_8_becomes_text(tmp_path):
    folder_of(tmp_path, {"zo\udce9/genuine/1": svc(1)})
    assert load_dataset(tmp_path).writers[0].name.isascii()


def test_a_linked_writer_is_read_and_a_loop_of_links_ends(tmp_path):
    folder_of(tmp_path, {"elsewhere/genuine/1": svc(4), "set/bo/genuine/1": svc(5)})
    (tmp_path / "set/ann").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/bo/genuine/up").symlink_to(tmp_path / "set")
    assert widths(load_dataset(tmp_path / "set")) == {"ann": [[4], []], "bo": [[5], []]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ann/1.txt": svc(1)}, "holds no signatures: .*genuine/"),
        ({"ann/genuine/1.txt": svc(1)[:-14]}, "ann/genuine/1.txt: .*cut off"),
        ({"ann/genuine/1": '{"t": [0], "x": [0], "y": [0], "contact": [false]}'}, "ann/genuine/1.*ink"),
    ],
)
def test_unusable_content_is_named(load, files, message):
    with pytest.raises(DatasetError, match=message):
        load(files)


def test_a_missing_or_damaged_archive_is_a_clear_error(tmp_path):
    with pytest.raises(DatasetError, match="cannot read"):
        load_dataset(tmp_path / "absent.zip")
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04 cut off")
    with pytest.raises(DatasetError, match="neither a folder nor a sound zip"):
        load_dataset(tmp_path / "cut.zip")


def test_a_member_too_large_for_a_signature_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("U1S1.TXT", bytes(limits.MAX_FILE_BYTES + 1))
    with pytest.raises(DatasetError, match="is over 8 MB"):
        load_dataset(tmp_path / "big.zip")


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_TOTAL_BYTES"])
def test_a_set_past_a_limit_is_refused(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(DatasetError, match="evaluate it in parts"):
        load({"U1S1.TXT": svc(1), "U1S2.TXT": svc(1)})


@pytest.mark.parametrize("rate", [100, 240])
def test_the_pad_profile_is_100_dpi_at_100_hz_with_the_same_strokes(rate):
    t = np.arange(2 * rate) / rate
    fine = Signature(t, 30.01 * t, np.sin(t), abs(t - 1) > 0.2, pressure=t / 2)
    plain = pad_profile(fine)
    assert set(plain.channels) == {"t", "x", "y", "contact"}
    assert [np.diff(plain.t[stroke]).mean() for stroke in plain.strokes] == pytest.approx([0.01, 0.01])
    assert plain.x / 0.254 == pytest.approx(np.round(plain.x / 0.254))
    assert plain.x == pytest.approx(30.01 * plain.t, abs=0.254)
