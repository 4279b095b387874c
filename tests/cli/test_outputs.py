"""What a result may replace, and who may read it afterwards."""

import os
import resource
import stat
import struct
from pathlib import Path

import pytest
from samples import blobs, documents

KMEANS = ("kmeans", "rows.npy", "-k", 2)
THRESHOLDS = ("star", "rows.npy", "--threshold", "0.9,0.95", "-o", "out", "--force")
ACCESS_LIST = "system.posix_acl_access"


@pytest.fixture(autouse=True)
def _rows(starmeans):
    blobs()


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("named", ["shards/a.npy", "link.npy", "@list.txt", "shards"])
def test_an_output_file_never_replaces_an_input(starmeans, named):
    Path("shards").mkdir()
    before = Path(blobs("shards/a.npy")).read_bytes()
    blobs("shards/b.npy")
    Path("link.npy").symlink_to("shards/a.npy")
    Path("list.txt").write_text("rows.npy\nshards/a.npy\n")
    error = starmeans.fails("convert", named, "-o", "shards/a.npy", "--force", status=2)
    assert ".npy, and would replace its own input" in error
    assert Path("shards/a.npy").read_bytes() == before


@pytest.mark.parametrize("words", [("@own.csv",), ("documents.txt", "--stop-words", "own.csv")])
def test_nor_a_list_or_the_stop_words(starmeans, words):
    Path("own.csv").write_text(documents())
    arguments = ("pairs", *words, "--threshold", 0.5, "-o", "own.csv", "--force")
    assert "its own input" in starmeans.fails(*arguments, status=2)


def test_nor_one_of_a_folder_of_documents(starmeans):
    Path("texts").mkdir()
    documents("texts/a")
    words = ("pairs", "texts", "--format", "documents", "--threshold", 0.5, "-o", "texts/p.csv")
    starmeans(*words)
    assert "its own input" in starmeans.fails(*words, "--force", status=2)


@pytest.mark.parametrize(
    "words",
    [
        ("assign", "rows.npy", "--model", "out"),
        ("kmeans", "out/centers.npy", "-k", 1),
        (*KMEANS, "--weights", "out/distances.npy"),
        ("tune", "--", "kmeans", "out/centers.npy", "-k", 1),
    ],
)
def test_a_result_never_replaces_an_input_or_the_model(starmeans, words):
    result = starmeans(*KMEANS, "-o", "out").result
    before = result.files
    assert "its own input" in starmeans.fails(
        words[0], "-o", "out", "--force", *words[1:], status=2
    )
    assert result.files == before


def test_results_in_an_input_folder_are_no_inputs(starmeans):
    first = starmeans("kmeans", ".", "-k", 2, "-o", "first").result.files
    assert starmeans("kmeans", ".", "-k", 2, "-o", "first", "--force").result.files == first
    assert starmeans("kmeans", ".", "-k", 2, "-o", "second").result.files == first


def test_another_programs_summary_hides_no_folder(starmeans):
    Path("texts/run").mkdir(parents=True)
    documents("texts/run/a.txt")
    Path("texts/run/summary.json").write_text('{"command": "scrape", "format": "text"}')
    assert "2 files" in starmeans("star", "texts", "--format", "documents", "-o", "out").stderr


def test_force_replaces_the_folders_of_thresholds_and_no_others(starmeans):
    starmeans(*THRESHOLDS)
    starmeans(*THRESHOLDS)
    starmeans("star", "rows.npy", "--threshold", 0.8, "-o", "out/0.8")
    assert "holds 0.8" in starmeans.fails(*THRESHOLDS)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_protected_threshold_is_not_replaced(starmeans):
    starmeans(*THRESHOLDS)
    Path("out/0.9").chmod(0o555)
    error = starmeans.fails(*THRESHOLDS)
    Path("out/0.9").chmod(0o755)  # or `make clean` could not remove it
    assert "out/0.9: cannot write" in error


def test_private_parts_of_a_result_stay_private(starmeans):
    starmeans(*THRESHOLDS)
    modes = {"out": 0o751, "out/0.9": 0o700, "out/0.95/labels.npy": 0o600}
    for path, mode in modes.items():
        Path(path).chmod(mode)
    Path("out/summary.json").chmod(0o640)
    starmeans(*THRESHOLDS, "--csv")
    modes["out/0.95/labels.csv"] = 0o640
    assert {path: mode_of(path) for path in modes} == modes


def test_a_result_stays_with_its_group(starmeans):
    groups = [4321] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    if not groups:
        pytest.skip("the user has one group")
    Path("team").mkdir()
    os.chown("team", -1, groups[0])
    Path("team").chmod(0o2770)
    starmeans(*KMEANS, "-o", "team")
    assert mode_of("team") == 0o2770
    assert Path("team").stat().st_gid == Path("team/labels.npy").stat().st_gid == groups[0]


def test_a_file_keeps_its_access_list(starmeans):
    """Its mode shows the list's mask in the group's place, so the mode alone would let them in."""
    owner, one_user, group, mask, others = (1, 6), (2, 4), (4, 0), (16, 4), (32, 0)
    entries = (
        struct.pack("<HHI", *entry, 4321) for entry in (owner, one_user, group, mask, others)
    )
    Path("copy.npy").touch()
    try:
        os.setxattr("copy.npy", ACCESS_LIST, struct.pack("<I", 2) + b"".join(entries))
    except OSError:
        pytest.skip("the file system has no access lists")
    before = os.getxattr("copy.npy", ACCESS_LIST)
    starmeans("convert", "rows.npy", "-o", "copy.npy")
    assert os.getxattr("copy.npy", ACCESS_LIST) == before


def test_a_scratch_file_that_cannot_grow_is_named_by_its_folder(starmeans):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    Path("spare").mkdir()
    words = ("convert", documents(), "--tmp", "spare", "-o", "rows.npz")
    error = starmeans.fails(*words, preexec_fn=limit)
    assert "scratch file in spare: cannot write: File too large; --tmp" in error
