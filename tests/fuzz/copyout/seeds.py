"""Trees for each way of writing one. The numbers are those of main.c."""

from seeding import piece, script, string, u16, u32, u64

FILES, COPY, PATCH = range(3)


def file(path, content=b"text\n", mode=0o4777):
    return script(8, u16(mode), path, b"\n", piece(content))


def other(kind, path):
    return script(kind, u16(0o777), path, b"\n", piece(b""))


def link(path, target):
    return script(10, u16(0o777), path, b"\n", target, b"\n")


def tree(top):
    yield file(top + b".git") + file(top + b"a.o") + file(top + b"file", b"one\n2\nthree\n")
    yield link(top + b"file", b"sub/tool") + file(top + b"link", b"\0binary")
    yield (
        link(top + b"a", b".") + link(top + b"b", b"a/..") + link(top + b"c", b"/") + other(1, b"z")
    )
    yield link(top + b"out", b"..") + file(top + b"out/file")
    yield file(top + b"empty", b"") + file(top + b"../file")
    yield other(0x18, top + b"file") + file(top + b'q "\xff') + other(0x18, top + b"r")
    yield other(4, top + b"sub") + file(top + b"sub/ab") + link(top + b"sub/up", b"../file")
    yield other(4, top + b"sub") + file(top + b"sub/tool", b"no newline", 0o644)
    yield file(top + b"large", bytes(3000)) + file(top + b"larger", b"x" * 3000)
    entry = u32(0o100644, 0) + u64(9, 0) + string("raw")
    yield script(0x40, u32(len(entry)), entry, b"short")


def index(version, *names):
    """Git's, of which version 4 drops the end of the last name and has no padding."""
    start = b"DIRC" + version.to_bytes(4, "big") + len(names).to_bytes(4, "big")
    heads = (bytes(61) + bytes([len(name)]) for name in names)
    drops = [0, *map(len, names)]
    return start + b"".join(
        head
        + (bytes([drop]) + name + b"\0" if version == 4 else name + bytes(8 - (62 + len(name)) % 8))
        for head, name, drop in zip(heads, names, drops, strict=False)
    )


def seeds():
    for version in (2, 4):
        rules = file(b".git/index", index(version, b"a.o", b"file")) + file(b".gitignore", b"*")
        rest = file(b"a.o") + file(b"a.w", b"\xff\xfea\0") + file(b"file", b"one\r\n2\r\n")
        yield script(PATCH, rules, rest, other(0, b"sub"))
        yield script(PATCH, rest)
    for rest in tree(b""):
        yield script(FILES, rest)
        yield script(PATCH, rest)
    for rest in tree(b"item/"):
        yield script(COPY, other(4, b"item"), rest)
