"""The library's ABI is that of the record."""

import re
import subprocess

import pytest


@pytest.fixture(scope="module")
def record(pytestconfig):
    return pytestconfig.rootpath / "deploy" / "libabreast.abi"


@pytest.fixture(scope="module")
def differences(record, tmp_path_factory):
    folder = tmp_path_factory.mktemp("abi")
    (folder / "now").write_bytes(subprocess.check_output([record.with_name("abi")]))

    def since(text):
        (folder / "then").write_text(text)
        return subprocess.run(["abidiff", folder / "then", folder / "now"], capture_output=True, text=True)

    return since


def test_nothing_has_changed(differences, record):
    done = differences(record.read_text())
    assert done.returncode == 0, f"{done.stdout}{done.stderr}If these only add to it, see deploy/abi."


@pytest.mark.parametrize(
    "pattern, replacement, said",
    [
        (r"(layout-offset-in-bits=')\d+('>\s*<var-decl name='capture_ns')", r"\g<1>8\2", "capture_ns"),
        (r"(name='ABR_FORMAT_NV12' value=')\d+", r"\g<1>99", "ABR_FORMAT_NV12"),
        ("abr_stream_drain", "abr_stream_flush", "abr_stream_flush"),
    ],
    ids=["a field moves", "a value changes", "a function goes"],
)
def test_a_break_is_caught(differences, record, pattern, replacement, said):
    done = differences(re.sub(pattern, replacement, record.read_text()))
    assert done.returncode & 4 and said in done.stdout


def exported(library):
    return set(subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split())


def declared(root, macro):
    headers = "".join(path.read_text() for path in (root / "include" / "abreast").iterdir())
    return set(re.findall(rf"^{macro} [^(]*?(abr_\w+)\(", headers, re.MULTILINE))


def test_each_library_exports_its_headers_functions_and_no_more(binary, record, pytestconfig):
    root, built = pytestconfig.rootpath, binary.parent / "src"
    recorded = set(re.findall(r"<elf-symbol name='(\w+)'", record.read_text()))
    assert exported(built / "libabreast.so") == declared(root, "ABR_API") == recorded
    assert exported(built / "site/libabreast-site.so") == declared(root, "ABR_SITE_API")
