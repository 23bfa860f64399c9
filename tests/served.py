"""Routes that serve one package or repository, as the real servers would."""

import hashlib
import io
import subprocess
import zipfile

from mocks import files, git_repositories

HELLO = "hello from the mock\n"


def package_index():
    wheel, name = io.BytesIO(), "greeting-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('installed')\n")
        for file, text in {
            "METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"greeting-1.0.dist-info/{file}", text)
    page = f'<!DOCTYPE html><a href="../{name}">{name}</a>'
    return files({"/simple/greeting/": page.encode(), f"/simple/{name}": wheel.getvalue()})


def apt_repository(space):
    control = "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n"
    space.write("package/DEBIAN/control", control)
    space.write("package/usr/share/greeting", "unpacked\n")
    space.call(["dpkg-deb", "-Znone", "--build", "package", "greeting.deb"]).ok()
    package = (space.folder / "greeting.deb").read_bytes()
    digest = hashlib.sha256(package).hexdigest()
    index = f"{control}Filename: greeting.deb\nSize: {len(package)}\nSHA256: {digest}\n"
    return files({"/debian/Packages": index.encode(), "/debian/greeting.deb": package})


def git_project(space):
    space.write("served/project.git/README", "cloned\n")
    commit = "git -c user.name=t -c user.email=t@example.com commit -qm first"
    script = f"cd served/project.git; git init -q; git add .; {commit}"
    subprocess.run(["sh", "-ec", script], cwd=space.folder, check=True)
    return git_repositories(space.folder / "served")
