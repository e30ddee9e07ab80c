"""What a release holds, and what its binaries ask of a machine."""

import re

import pytest
from consumers import needed_by, run
from dist import ARCHITECTURES, DIST, unpack_archive
from harness import ROOT

GLIBC = r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*"
NEWEST = {
    "GLIBC": (2, 28),
    "GLIBCXX": (3, 4, 24),
    "CXXABI": (1, 3, 11),
    "GCC": (7, 0, 0),
}  # RHEL 8's


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("tag", ["py3-none", "cp310-cp310", "cp311-cp311", "cp312-abi3"])
def test_a_wheel_needs_only_what_its_name_says(folder, architecture, tag):
    [wheel] = DIST.glob(f"rankbar-*-{tag}-manylinux_2_28_{architecture}.whl")
    run("unzip", "-q", wheel, "-d", folder)
    files = [path for path in folder.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    names = {path.name.split(".")[0] for path in binaries}
    expected = {"rankbar", "rankbar-unwind", "librankbar", "librankbar_sampling"}
    if tag != "py3-none":
        expected |= {"_core", "_cuda"} if architecture == "x86_64" else {"_core"}
    assert names == expected
    for binary in binaries:
        listing = run("readelf", "-dlVW", binary)
        allowed = GLIBC + (r"|libstdc\+\+\.so\.6|libgcc_s\.so\.1" if ".so" in binary.name else "")
        assert [name for name in needed_by(binary) if not re.fullmatch(allowed, name)] == []
        for library, version in re.findall(r"Name: ([A-Z]+)_([\d.]+) ", listing):
            assert tuple(map(int, version.split("."))) <= NEWEST[library], binary
        assert set(re.findall(r"Library r\w*path: \[(.*)\]", listing)) <= {"$ORIGIN"}, binary
        if architecture == "aarch64":  # Grace's kernels have pages of 64 KiB
            assert set(re.findall(r"^ +LOAD .* (\w+)$", listing, re.M)) == {"0x10000"}
    pointing_back = [path.name for path in files if f"{ROOT}/".encode() in path.read_bytes()]
    assert pointing_back == ["librankbar_fortran.a"]  # gfortran's error messages name the source


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_archive_has_the_headers_the_programs_the_manual_and_the_licenses(folder, architecture):
    unpack_archive(architecture, folder)
    for ours, theirs in [("include", "include"), ("programs", "share/rankbar/programs")]:
        for path in (ROOT / ours).rglob("*.*"):
            assert path.read_text() == (folder / theirs / path.relative_to(ROOT / ours)).read_text()
    assert ".TH RANKBAR" in (folder / "share/man/man1/rankbar.1").read_text()
    assert "LESSER GENERAL" in (folder / "share/doc/rankbar/licenses/elfutils").read_text()
