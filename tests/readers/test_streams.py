import bz2
import gzip

import pyarrow as pa
import pytest

from graphrec import limits
from graphrec.errors import InputError
from graphrec.readers.streams import open_bytes

TEXT = b"".join(b"line %d\n" % number for number in range(20_000))
PACKERS = {
    ".gz": gzip.compress,
    ".GZ": gzip.compress,
    ".bz2": bz2.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def read(path):
    with open_bytes(path) as stream:
        return stream.readline() + stream.read()


@pytest.mark.parametrize("suffix", PACKERS)
def test_joined_archives_give_all_their_bytes(tmp_path, suffix):
    path = tmp_path / f"log{suffix}"
    path.write_bytes(PACKERS[suffix](TEXT) * 2)
    assert read(path) == TEXT * 2


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_cut_or_misnamed_archive_is_refused(tmp_path, suffix):
    path = tmp_path / f"log{suffix}"
    for content in PACKERS[suffix](TEXT)[:-20], TEXT:
        path.write_bytes(content)
        with pytest.raises(InputError, match="cut short, damaged"):
            read(path)


@pytest.mark.parametrize("name", ["empty", "empty.gz"])
def test_an_empty_file_has_no_bytes(tmp_path, name):
    (tmp_path / name).touch()
    assert read(tmp_path / name) == b""


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_a_file_that_expands_implausibly_is_refused(tmp_path):
    path = tmp_path / "zeros.gz"
    path.write_bytes(gzip.compress(bytes(1 << 20)) * 100)
    with pytest.raises(InputError, match="500 times"), open_bytes(path) as stream:
        while stream.read(1 << 20):
            pass


def test_the_decompressed_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1000)
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress(TEXT))
    with pytest.raises(InputError, match="expands past"):
        read(path)
