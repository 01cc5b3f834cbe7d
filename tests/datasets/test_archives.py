import io
import tarfile
import zipfile

import pytest

from facefold.datasets import archives
from facefold.datasets.archives import is_archive, unpack
from facefold.errors import UserError

FILES = {"set/sad/é 顔.jpg": b"one" * 400, "set/happy/b.jpg": b"two" * 400}


def pack(path, files=FILES):
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:" + path.suffix[1:], format=tarfile.GNU_FORMAT) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def refused(archive, message):
    with pytest.raises(UserError, match=message):
        unpack(archive, archive.parent / "out")
    assert list(archive.parent.iterdir()) == [archive]


@pytest.mark.parametrize("name", ["a.ZIP", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz"])
def test_an_archive_unpacks_whole_or_not_at_all(tmp_path, tmp_path_factory, name):
    archive, target = pack(tmp_path / name), tmp_path_factory.mktemp("target")
    assert is_archive(archive)
    unpack(archive, target)
    assert contents(target) == FILES
    archive.write_bytes(archive.read_bytes()[: min(2048, archive.stat().st_size // 2)])
    refused(archive, "truncated")


def test_a_compressed_table_is_no_archive(tmp_path):
    assert not is_archive(tmp_path / "fer2013.csv.bz2")


def test_windows_separators_make_folders(tmp_path):
    unpack(pack(tmp_path / "a.zip", {"sad\\": b"", "sad\\a.jpg": b"x"}), tmp_path / "out")
    assert contents(tmp_path / "out") == {"sad/a.jpg": b"x"}


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
@pytest.mark.parametrize("member", ["../../x", "a/../../../x", "..\\..\\x", "{}/x", "C:/x"])
def test_nothing_is_written_outside_the_target(tmp_path, name, member):
    refused(pack(tmp_path / name, {"ok": b"", member.format(tmp_path): b"x"}), "outside")


def test_links_are_refused(tmp_path):
    entry = tarfile.TarInfo("link")
    entry.type, entry.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(entry)
    refused(tmp_path / "a.tar", "link")


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_the_unpacked_size_is_limited(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "MAX_BYTES", 2000)
    refused(pack(tmp_path / name), "unpacks to over")


def test_an_archive_never_replaces_its_own_folder(tmp_path):
    with pytest.raises(UserError, match="would replace"):
        unpack(pack(tmp_path / "a.zip"), tmp_path)
