"""A set of signatures by writer, read from an SVC2004 zip or folder, or from a user's own."""

import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from penward.models.errors import DatasetError, SignatureError
from penward.models.formats import MAX_FILE_BYTES, parse_signature
from penward.models.signature import Signature

# The largest public corpus has about 70,000 signatures of about 20 KB each.
MAX_FILES = 200_000
MAX_TOTAL_BYTES = 2 << 30

_SVC_NAME = re.compile(r"(U\d+)S(\d+)\.txt|(USER\d+)_(\d+)\.txt", re.IGNORECASE)
_SVC_FIRST_VISIT, _SVC_GENUINE = 10, 20
_STRAY = re.compile(
    r"(^|/)(\.|__MACOSX/)|(^|/)(readme|licen[cs]e|notes)[^/]*$|(~|\.(db|ini|md|pdf|png|jpe?g))$",
    re.IGNORECASE,
)
_IS_GENUINE = {"genuine": True, "forgeries": False, "forgery": False, "forged": False}
_LAYOUTS = "give SVC2004's files (U1S1.TXT or USER1_1.txt), or <writer>/genuine/ and <writer>/forgeries/"


@dataclass(frozen=True)
class DatasetWriter:
    """Indices into `Dataset.signatures`, as signed. The first `first_visit` genuine are one visit."""

    name: str
    genuine: tuple[int, ...]
    forgeries: tuple[int, ...]
    first_visit: int


@dataclass(frozen=True)
class Dataset:
    """`ignored` names the files that fit neither layout, in case a folder's name is mistyped."""

    name: str
    signatures: tuple[Signature, ...]
    writers: tuple[DatasetWriter, ...]
    ignored: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, writers: Mapping[str, tuple[Sequence[Signature], Sequence[Signature]]]) -> Dataset:
        """From each writer's genuine signatures and forgeries. The earlier half are the first visit."""
        signatures: list[Signature] = []

        def indexed(added: Sequence[Signature]) -> tuple[int, ...]:
            signatures.extend(added)
            return tuple(range(len(signatures) - len(added), len(signatures)))

        listed = tuple(
            DatasetWriter(writer, indexed(genuine), indexed(forgeries), len(genuine) // 2)
            for writer, (genuine, forgeries) in writers.items()
        )
        return cls(name, tuple(signatures), listed)

    def only(self, writers: Iterable[DatasetWriter]) -> Dataset:
        """Some of the writers, such as one fold. Signatures keep their indices."""
        return replace(self, writers=tuple(writers))

    def title(self, protocol: str, **settings: int) -> str:
        counts = {"writers": len(self.writers), **settings}
        return f"{protocol} on {self.name}: " + ", ".join(f"{name} {count}" for name, count in counts.items())

    def mapped(self, change: Callable[[Signature], Signature]) -> Dataset:
        return replace(self, signatures=tuple(map(change, self.signatures)))


class _File(NamedTuple):
    path: PurePosixPath
    size: int


class _Place(NamedTuple):
    """Whose a file is. `number` is SVC2004's, and None in a user's own folders."""

    writer: PurePosixPath
    genuine: bool
    number: int | None


def load_dataset(source: str | Path) -> Dataset:
    """Read a zip or folder."""
    source = Path(source)
    try:
        with _opened(source) as (listing, open_file):
            placed, ignored = _placed(listing)
            if not placed:
                raise DatasetError(f"{source} holds no signatures", _LAYOUTS)
            signatures = tuple(_parse(file, open_file) for file in placed)
    except zipfile.BadZipFile as error:
        raise DatasetError(f"{source} is neither a folder nor a sound zip ({error})", _LAYOUTS) from None
    # The last two are zipfile's answers to a password and to an unknown compression.
    except (OSError, EOFError, zlib.error, RuntimeError, NotImplementedError) as error:
        raise DatasetError(f"cannot read {source}: {error}") from None
    name = _printable(source.resolve().name)
    return Dataset(name, signatures, _writers(placed.values(), name), ignored)


@contextmanager
def _opened(source: Path) -> Iterator[tuple[Iterable[_File], Callable[[str], IO[bytes]]]]:
    if source.is_dir():
        # One level of links is followed, as people gather writers from elsewhere with them.
        tops = [source, *(entry for entry in source.iterdir() if entry.is_symlink() and entry.is_dir())]
        files = (path for top in tops for path in top.rglob("*") if path.is_file())
        listing = (_File(PurePosixPath(path.relative_to(source)), path.stat().st_size) for path in files)
        yield listing, lambda name: (source / name).open("rb")
    else:
        with zipfile.ZipFile(source) as archive:
            # Some Windows tools write backslashes.
            paths = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
            members = {
                str(PurePosixPath(path)): each for path, each in paths.items() if not path.endswith("/")
            }
            listing = (_File(PurePosixPath(name), member.file_size) for name, member in members.items())
            yield listing, lambda name: archive.open(members[name])


def _placed(listing: Iterable[_File]) -> tuple[dict[_File, _Place], tuple[str, ...]]:
    files = list(islice(listing, MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise DatasetError(f"the data set has more than {MAX_FILES} files", "evaluate it in parts")
    files = sorted(
        (file for file in files if not _STRAY.search(str(file.path))), key=lambda f: _natural(f.path)
    )
    placed = {file: place for file in files if (place := _place(file.path))}
    if sum(file.size for file in placed) > MAX_TOTAL_BYTES:
        raise DatasetError(
            f"the data set unpacks to more than {MAX_TOTAL_BYTES >> 30} GB", "evaluate it in parts"
        )
    return placed, tuple(_printable(str(file.path)) for file in files if file not in placed)


def _natural(path: PurePosixPath) -> list[str | tuple[int, str]]:
    """Puts 2 before 10."""
    pieces = re.split(r"0*([0-9]+)", str(path).casefold())
    return [(len(piece), piece) if odd % 2 else piece for odd, piece in enumerate(pieces)]


def _place(path: PurePosixPath) -> _Place | None:
    for folder in path.parents:
        if folder.name.casefold() in _IS_GENUINE:
            return _Place(folder.parent, _IS_GENUINE[folder.name.casefold()], None)
    if match := _SVC_NAME.fullmatch(path.name):
        writer, number = filter(None, match.groups())
        return _Place(path.parent / writer.upper(), int(number) <= _SVC_GENUINE, int(number))
    return None


def _parse(file: _File, open_file: Callable[[str], IO[bytes]]) -> Signature:
    if file.size > MAX_FILE_BYTES:
        raise DatasetError(
            f"{file.path} is over {MAX_FILE_BYTES >> 20} MB, so it is no signature", "remove it"
        )
    try:
        with open_file(str(file.path)) as stream:
            signature = parse_signature(stream.read(file.size))
    except SignatureError as error:
        raise DatasetError(f"{file.path}: {error}") from None
    if not signature.contact.any():
        raise DatasetError(f"{file.path} holds no ink, as the pen never touches", "remove it")
    return signature


def _writers(places: Iterable[_Place], dataset_name: str) -> tuple[DatasetWriter, ...]:
    by_writer: dict[PurePosixPath, list[tuple[int, _Place]]] = defaultdict(list)
    for index, place in enumerate(places):
        by_writer[place.writer].append((index, place))
    namesakes = Counter(path.name for path in by_writer)
    writers = []
    for path, own in by_writer.items():
        genuine = tuple(index for index, place in own if place.genuine)
        forgeries = tuple(index for index, place in own if not place.genuine)
        numbers = [place.number for _, place in own if place.number is not None]
        first_visit = sum(number <= _SVC_FIRST_VISIT for number in numbers) if numbers else len(genuine) // 2
        label = path.name if namesakes[path.name] == 1 else str(path)
        writers.append(DatasetWriter(_printable(label or dataset_name), genuine, forgeries, first_visit))
    return tuple(writers)


def _printable(name: str) -> str:
    """A file name need not be valid UTF-8, but JSON and pictures must be."""
    return name.encode(errors="backslashreplace").decode()
