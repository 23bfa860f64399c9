"""The ACPI tables, as ACPICA's own tools read them."""

import platform
import re
import struct
import subprocess

import pytest

from harness import TOOLS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has them")

AREA_AT = 0xE0000


def tables_of(cpus, devices):
    """Follows the pointers as a kernel would."""
    area = subprocess.check_output([TOOLS / "write-acpi", str(cpus), str(devices)])
    assert area[:8] == b"RSD PTR "
    assert (sum(area[:20]) % 256, sum(area[:36]) % 256, area[15]) == (0, 0, 2)
    tables = {}

    def follow(holder, offset):
        start = struct.unpack_from("<Q", holder, offset)[0] - AREA_AT
        name, length = struct.unpack_from("<4sI", area, start)
        return tables.setdefault(name.decode(), area[start : start + length])

    root = follow(area, 24)
    for offset in range(36, len(root), 8):
        follow(root, offset)
    follow(tables["FACP"], 140)
    return tables


def iasl(folder, *words):
    done = subprocess.run(["iasl", *words], cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def numbers(label, text):
    return [int(value, 16) for value in re.findall(rf"{label} : (\w+)", text)]


@pytest.mark.parametrize(("cpus", "devices"), [(1, 6), (64, 16)])
def test_iasl_finds_the_device_list_in_them_and_no_fault(tmp_path, cpus, devices):
    source = {}
    for name, table in tables_of(cpus, devices).items():
        (tmp_path / f"{name}.dat").write_bytes(table)
        said = iasl(tmp_path, "-d", f"{name}.dat")
        source[name] = (tmp_path / f"{name}.dsl").read_text()
        assert not re.search(r"(?i)warning|error|incorrect|invalid|\*\*\*\*", said + source[name])
        assert "0 Errors, 0 Warnings" in iasl(tmp_path, "-we", f"{name}.dsl")
    assert sorted(source) == ["APIC", "DSDT", "FACP", "XSDT"]

    assert numbers(r"Hardware Reduced \(V5\)", source["FACP"]) == [1]
    assert numbers("Local Apic ID", source["APIC"]) == list(range(cpus))
    assert numbers("Processor Enabled", source["APIC"]) == [1] * cpus
    assert numbers("Address", source["APIC"]) == [0xFEE00000, 0xFEC00000]

    code = re.sub(r"(?s)/\*.*?\*/|//[^\n]*|\s", "", source["DSDT"])
    found = re.findall(
        r'"LNRO0005".*?Memory32Fixed\(ReadWrite,(\w+),(\w+),\)'
        r"Interrupt\(ResourceConsumer,Edge,ActiveHigh,Exclusive,,,\){(\w+),}",
        code,
    )
    assert [[int(number, 16) for number in device] for device in found] == [
        [0xD0000000 + index * 0x1000, 0x1000, 5 + index] for index in range(devices)
    ]
    assert (code.count("Device("), code.count("Method(")) == (devices, 0)
