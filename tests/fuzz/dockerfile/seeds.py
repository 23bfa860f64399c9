"""Each instruction, in each of its forms."""

INSTRUCTIONS = [
    'ARG A=1 B GIVEN\nENV C=${A:-x} D="$B\\$" E=${GIVEN/a/b}${A##?}${A%1}\nENV F g h',
    "WORKDIR a\nUSER 1:2\nVOLUME /a /b\nEXPOSE 1\nLABEL a=b\nONBUILD RUN a",
    'SHELL ["a"]\nCMD b\nENTRYPOINT ["c"]\nHEALTHCHECK --retries=1 --interval=1s CMD d',
    "RUN --network=none a \\\n # b\n c\nRUN <<-'A' b <<B\n\tc\n\tA\nB",
    "RUN --mount=type=cache,target=/a,mode=700 --mount=type=secret,id=b,env=C <<A\n#!/b\nA",
    "RUN --mount=from=base,src=/a,dst=b,rw --mount=type=tmpfs,target=/c,size=1m a",
    'COPY --chown=1 --chmod=u+x,go=r --exclude=*.o a* b/\nCOPY --parents ["a/./b", "c"]',
    "COPY <<A /b\n$C\nA\nADD --checksum=a http://a.test/b?c /d\nADD https://a.test/b.git#c:d e",
    "FROM first AS b\nCOPY --from=0 a b\nFROM scratch\nCOPY --from=b a b",
]


def seeds():
    for text in INSTRUCTIONS:
        yield f"ARG B=base\nFROM --platform=$BUILDPLATFORM $B AS first\n{text}\n".encode()
    yield b"\xef\xbb\xbf# escape=`\r\n# syntax=docker/dockerfile:1\r\nFROM `\r\n base\r\n"
    yield b"**/b\n!a/**\n**.c\n/a/../[a-b]\n"
