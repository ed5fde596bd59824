"""`enrol-all`: many writers at once, from a folder or zip that has a sub-folder for each."""

import os
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import click

from penward.edge.api.local.client import Connection
from penward.edge.cli.common import EXIT_ERROR, json_option, report, say, service, staff_option
from penward.edge.cli.records import all_names
from penward.edge.protocol.errors import Fault, Mistake, Refusal
from penward.edge.protocol.requests import FEWEST_REFERENCES, MAX_PAYLOAD_BYTES, MOST_REFERENCES, File

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")  # that file managers leave, as they do hidden files
_IN_HAND = 256  # writers whose models are being built or wait to be stored, which bounds the memory
_NAMES_AT_ONCE = 100  # one request for each would pass the terminal's limit on requests


class Folder(NamedTuple):
    """One writer's files, by their paths inside the source."""

    source: Path
    writer: str
    paths: list[str]

    def files(self) -> list[File]:
        if len(self.paths) > MOST_REFERENCES:
            raise Mistake(
                "bad_references", f"there are {len(self.paths)} files", f"keep {MOST_REFERENCES} at most"
            )
        files = []
        for path in self.paths:
            try:
                with (
                    (self.source / path).open("rb")
                    if self.source.is_dir()
                    else _zip(self.source, os.getpid()).open(path) as file
                ):
                    files.append(File(click.format_filename(path), file.read(MAX_PAYLOAD_BYTES)))
            except (OSError, zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
                raise Mistake("bad_file", f"{click.format_filename(path)} cannot be read ({error})") from None
        return files


@click.command("enrol-all")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--consent", help="A reference to the writers' consent, kept with each.")
@staff_option
@json_option
def enrol_all(source: Path, consent: str | None, as_json: bool) -> None:
    """Enrol a writer from each sub-folder of a folder or zip. The known and the erased are left out.

    One or two signatures become a writer's first references, and confirmed captures add the rest.
    """
    from tqdm import tqdm

    folders = _folders(source)
    done: dict[str, Any] = {"enrolled": 0, "started": 0, "known": 0, "erased": [], "refused": []}
    with service() as terminal:
        known = set(all_names(terminal)[0])
        new = [folder for folder in folders if folder.writer not in known]
        done["known"] = len(folders) - len(new)
        for start in range(0, len(new), _NAMES_AT_ONCE):
            names = [folder.writer for folder in new[start : start + _NAMES_AT_ONCE]]
            done["erased"] += terminal.ask("erased", names=names)
        erased = set(done["erased"])
        new = [folder for folder in new if folder.writer not in erased]
        for folder, built in tqdm(_built(new), total=len(new), unit="writer", disable=None):
            try:
                done[_store(terminal, folder, built, consent)] += 1
            except Fault:
                raise
            except Refusal as refusal:
                done["refused"].append({"writer": folder.writer, "error": refusal.to_json()})
    counts = "Enrolled {enrolled}, started {started} with one or two signatures, left {known} as they were"
    report(done, as_json, f"{counts.format_map(done)}, and refused {len(done['refused'])}.")
    for name in done["erased"]:
        say(f"{name!r} was erased, so is left out: delete their files, or use `penward enrol` if they ask")
    for refused in done["refused"]:
        say(f"{refused['writer']!r}: {refused['error']['message']}")
    click.get_current_context().exit(EXIT_ERROR if done["refused"] else 0)


def _folders(source: Path) -> list[Folder]:
    if source.is_dir():
        paths = [PurePosixPath(path.relative_to(source)) for path in source.rglob("*") if path.is_file()]
    elif zipfile.is_zipfile(source):
        paths = [
            PurePosixPath(name) for name in _zip(source, os.getpid()).namelist() if not name.endswith("/")
        ]
    else:
        raise Mistake("bad_file", f"{source} is neither a folder nor a zip")
    by_folder: dict[PurePosixPath, list[str]] = {}
    for path in sorted(paths):
        if path.parent.name and not any(
            part.startswith(".") or part.lower() in _CLUTTER for part in path.parts
        ):
            by_folder.setdefault(path.parent, []).append(str(path))
    # A zip often wraps everything in one more folder, whose own files are notes and not signatures.
    depth = max((len(folder.parts) for folder in by_folder), default=0)
    parents = {folder.parent for folder in by_folder if len(folder.parts) == depth}
    if len(parents) != 1:
        problem = (
            f"{source} has {'folders at several places' if parents else 'no sub-folder with a file in it'}"
        )
        raise Mistake(
            "bad_file", problem, "put each writer's files in one folder, named for them, side by side"
        )
    if strays := [
        folder
        for folder in by_folder
        if folder.parent not in parents and not next(iter(parents)).is_relative_to(folder)
    ]:
        raise Mistake(
            "bad_file",
            f"{source} has writers' folders at several depths, such as {strays[0]}",
            "put them side by side",
        )
    return [
        Folder(source, click.format_filename(folder.name), paths)
        for folder, paths in by_folder.items()
        if folder.parent in parents
    ]


@cache
def _zip(path: Path, _process: int) -> zipfile.ZipFile:
    """Opened once in each process, as its list of files may be long."""
    return zipfile.ZipFile(path)


def _built(folders: list[Folder]) -> Iterator[tuple[Folder, Any]]:
    import multiprocessing
    from collections import deque
    from concurrent.futures import Future, ProcessPoolExecutor

    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        waiting: deque[tuple[Folder, Future[Any]]] = deque()
        try:
            for number, folder in enumerate(folders, start=1):
                waiting.append((folder, pool.submit(_build, folder)))
                while waiting and (len(waiting) >= _IN_HAND or number == len(folders)):
                    oldest, future = waiting.popleft()
                    yield oldest, future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _build(folder: Folder) -> Any:
    """None for a writer with too few signatures for a model."""
    from penward.edge.service.worker import Enrolling, NotBuilt, work

    if len(folder.paths) < FEWEST_REFERENCES:
        return None
    try:
        return work(Enrolling([*folder.files()]))
    except Refusal as refusal:
        return NotBuilt(refusal.to_json())


def _store(terminal: Connection, folder: Folder, built: Any, consent: str | None) -> str:
    if built is None:
        terminal.ask("enrol", writer=folder.writer, files=folder.files(), partial=True, consent=consent)
        return "started"
    if error := getattr(built, "error", None):
        refusal = Refusal.from_json(error)
        raise refusal if error.get("index") is None else refusal.about(folder.paths[error["index"]])
    terminal.ask("store_model", writer=folder.writer, stored=built.stored, consent=consent)
    return "enrolled"
