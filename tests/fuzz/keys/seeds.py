"""Files that look like credentials, by themselves and in archives. Every value is made up."""

import gzip
import io
import random
import string
import tarfile
import zipfile


def made_up(size):
    return "".join(random.Random(size).choices(string.ascii_letters + string.digits, k=size))


FILES = {
    "note": "a secret's own value",
    "token": f"gh{'p'}_{made_up(36)}\n",
    ".env": f"export API_KEY='{made_up(40)}'\n",
    ".netrc": f"machine a.test login b password {made_up(20)}\n",
    "id": f"-----BEGIN {'PRIVATE'} KEY-----\n{made_up(64)}\n{made_up(63)}=\n",
    "url": f"https://user:{made_up(24)}@a.test/\n",
}


def archives(name, content):
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return gzip.compress(tar.getvalue(), mtime=0), zipped.getvalue()


def seeds():
    for name, text in FILES.items():
        for content in (text.encode(), text.encode("utf-16"), *archives(name, text.encode())):
            yield f"{name}\n".encode() + content
