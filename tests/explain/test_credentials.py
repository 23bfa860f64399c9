"""What the search for credentials finds, and what it lets pass."""

import json
import subprocess

import pytest
from explaining import explain, explained, section, subjects

from credentials import encoded, noise, pem, web_token
from harness import ROOT

WORD = noise(12)
AWS_KEY = noise(20) + "/" + noise(19)
AWS_ID = "AKIA" + noise(16).upper()
ENCRYPTED = f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{noise(32, '0123456789ABCDEF')}\n\n"

FOUND = {
    "id_rsa": pem("RSA PRIVATE KEY"),
    "windows.pem": pem("OPENSSH PRIVATE KEY").replace("\n", "\r\n"),
    "encrypted.pem": pem("RSA PRIVATE KEY", ENCRYPTED),
    "chain.pem": pem("CERTIFICATE") + pem("EC PRIVATE KEY"),
    "one-line": pem().replace("\n", ""),
    "key.asc": pem("PGP PRIVATE KEY BLOCK", "Version: 2\n\n"),
    "key.ppk": f"PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\n{noise(48)}\n",
    "account.json": json.dumps({"type": "service_account", "private_key": pem()}),
    "admin.conf": f"users:\n- user:\n    client-key-data: {encoded(pem('RSA PRIVATE KEY'))}\n",
    "deploy.sh": f"export AWS_SECRET_ACCESS_KEY={AWS_KEY}\n",
    "keys.csv": f"Access key ID,Secret\n{AWS_ID},{AWS_KEY}\n",
    "app.config": f"AccountName=a;AccountKey={noise(86)}==;",
    "main.py": f'client = Client("ghp_{noise(36)}")',
    "quoted.json": json.dumps(f"first line\nghp_{noise(36)}"),
    "program": f"\0\1\2sk-ant-api03-{noise(95)}\0",
    "notebook.ipynb": f'"login(\\"hf_{noise(34)}\\")"',
    "ci.yml": f"url: https://oauth2:glpat-{noise(20)}@git.test/a.git",
    "bot.js": f"const t = 'xoxb-{noise(12, '0123456789')}-{noise(13, '0123456789')}-{noise(24)}'",
    **{
        f"pod{len(pad)}.log": web_token(f'{{"a":"{pad}","sub":"system:serviceaccount:a:b"}}')
        for pad in ("", "x", "xx")
    },
    ".env": "DEBUG=1\nDB_PASSWORD=hunter2\n",
    "a/.env.production": f'\ufeffexport API_KEY = "{WORD}"\r\n',
    "powershell/.env": "\ufeffDB_PASSWORD=hunter2\r\n".encode("utf-16-le"),
    "notepad.txt": f"\ufeffghp_{noise(36)}".encode("utf-16-be"),
    "b/.env": f"DATABASE_URL=postgres://app:{WORD}@db.test/app",
    "c/.env": f"# OLD_TOKEN={noise(32)}",
    "d/.env": f"MAPS_KEY={noise(32, '0123456789abcdef')}",
    "e/.env.example": f"GITHUB_TOKEN=ghp_{noise(36)}",
    "a/.git/config": f'[remote "origin"]\n\turl = https://me:{WORD}@git.test/a.git\n',
    "b/.git/config": f"[http]\n\textraheader = AUTHORIZATION: basic {encoded('x:' + WORD)}\n",
    "c/.git/modules/lib/config": f"url = https://{noise(40)}@git.test/a.git",
    ".git-credentials": f"https://me:{WORD}@git.test\n",
    ".netrc": f"machine a.test\n  login me\n  password {WORD}\n",
    ".pgpass": f"db.test:5432:*:me:{WORD}\n",
    ".npmrc": f"//registry.test/:_authToken={WORD}\n",
    "a/.npmrc": f"_auth={encoded('me:' + WORD)}\n",
    ".pypirc": f"[index]\nusername = me\npassword = {WORD}\n",
    ".docker/config.json": json.dumps({"auths": {"a.test": {"auth": encoded(f"me:{WORD}")}}}),
    "a/.docker/config.json": json.dumps({"auths": {"a.test": {"auth": encoded("me:hunter2")}}}),
    ".kube/config": f"users:\n- name: me\n  user:\n    token: {WORD}\n",
    ".cargo/credentials.toml": f'[registry]\ntoken = "{noise(35)}"\n',
    ".vault-token": f"s.{noise(24)}\n",
}

PASSED = {
    "cert.pem": pem("CERTIFICATE") + pem("PUBLIC KEY"),
    "parser.c": f'"-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "{noise(64)}"',
    "README.md": "-----BEGIN PRIVATE KEY-----\nMIIE...\n-----END PRIVATE KEY-----\n"
    f"ghp_{'x' * 36} sk-ant-api03-put-your-own-key-here-and-keep-it-out-of-git\n"
    f"aws_secret_access_key = {noise(30)}EXAMPLEKEY\npostgres://me:{WORD}@db.test/",
    "lock.json": f"sha512-{noise(86)}== {noise(40, '0123456789abcdef')}",
    "names.c": f"task-{noise(48)} hf_{'dissect' * 4}Header npm_config_{noise(29)}",
    "scanner": "glpat-" + "".join(f"xox{kind}-" for kind in "abposr") + noise(16),
    "login.test.js": web_token('{"sub":"1"}'),
    "settings.py": f"PASSWORD = '{WORD}'",
    ".env": "PORT=3000\nAPI_KEY=\nTOKEN=${TOKEN}\nSECRET=$OTHER\nSECRET_KEY=changeme\n"
    "DB_PASSWORD=postgres\nAPP_TOKEN=<your token>\nMAX_TOKENS=4096\nSORT_KEY=created_at\n"
    f"TOKEN_URL=https://a.test/token\nPRIVATE_KEY=./key.pem\nNEXT_PUBLIC_KEY={noise(32)}\n"
    "# Ask for a token: somebody has one\nUSE_TOKEN=false\n",
    ".env.example": "DB_PASSWORD=hunter2\n",
    ".git/config": '[remote "a"]\nurl = git@git.test:a.git\nurl = ssh://git@git.test:22/a\n'
    "url = https://me@git.test/a@b\n[credential]\nhelper = store\n",
    ".npmrc": "//registry.test/:_authToken=${NPM_TOKEN}\nalways-auth=true\n",
    ".netrc": "# the password goes below\nmachine a.test login me\n",
    ".docker/config.json": '{"auths": {"a.test": {}}, "credsStore": "desktop"}',
    "token": "A token is the smallest unit of a program.\n",
    "empty": "",
}


def policy(*lines, source="task"):
    return section("input repo", f"from = {source}", "path = /work", *lines)


def keys(space, *lines, **options):
    return explained(space, task=policy(*lines, **options))["sandboxes"][0]["inputs"][0]["keys"]


def fill(space, files):
    for name, content in files.items():
        space.write(f"task/{name}", content)


def refused(found):
    return {file["path"] for file in found["files"] if not file["allowed"]}


def test_each_kind_is_found_and_no_value_is_shown(space):
    fill(space, FOUND)
    assert refused(keys(space)) == set(FOUND)
    assert subjects(space, "keys-in-input", task=policy()) == ["repo"]
    for flags in ([], ["--json"], ["--dot"]):
        shown = explain(space, *flags, task=policy()).ok().out
        assert not any(value in shown for value in (WORD, "hunter2", AWS_KEY, noise(36)))


def test_samples_blanks_and_public_things_pass(space):
    fill(space, PASSED)
    assert keys(space) == {"allowed": 0, "refused": 0, "files": []}


def test_cordons_own_source_passes(space):
    assert refused(keys(space, "exclude = /build/", "exclude = .*/", source=ROOT)) == set()


def test_keys_as_openssl_writes_them_are_found_and_certificates_are_not(space):
    script = """
        mkdir task; cd task
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a.test -keyout rsa.key -out cert.pem
        openssl genpkey -algorithm ed25519 -out ed.key
        openssl ecparam -genkey -name prime256v1 -out ec.key
        for kind in rsa ed ec; do openssl pkey -in $kind.key -outform der -out der-$kind.key; done
        openssl pkcs12 -export -in cert.pem -inkey rsa.key -passout pass: -out store.key
        openssl x509 -in cert.pem -outform der -out cert.der
        openssl req -new -key rsa.key -subj /CN=a.test -outform der -out request.der
        openssl pkey -in rsa.key -pubout -outform der -out public.der
    """
    subprocess.run(["sh", "-ec", script], cwd=space.folder, check=True, capture_output=True)
    assert refused(keys(space)) == {path.name for path in space.folder.glob("task/*.key")}


@pytest.mark.parametrize("key", ["exclude", "allow"])
def test_the_pattern_that_is_offered_covers_just_its_file(space, key):
    odd = ["key", "a/key", "k*", "[k]ey", "a b #c", "a, b", "q' \"", "end ", "new\nline", "!é\\"]
    fill(space, dict.fromkeys([*odd, "\udcff"], pem()))
    found = keys(space)
    assert found["refused"] == len(odd) + 1
    for file in found["files"]:
        assert refused(keys(space, f"{key} = {file['pattern']}")) == refused(found) - {file["path"]}


def test_allow_takes_in_a_folder_but_for_what_a_later_line_takes_out(space):
    fill(space, dict.fromkeys(["tests/a/key", "tests/real", "key"], pem()))
    found = keys(space, "allow = tests/", "allow = !real")
    assert (found["allowed"], refused(found)) == (1, {"key", "tests/real"})


def test_an_input_that_is_one_file_is_known_by_its_name_on_the_host(space):
    fill(space, {".netrc": FOUND[".netrc"]})
    assert keys(space, source="task/.netrc")["refused"] == 1
    for name in (".netrc", "/work"):
        assert keys(space, f"allow = {name}", source="task/.netrc")["refused"] == 0


def test_the_list_is_bounded_and_the_count_is_not(space):
    fill(space, {f"key{n}": pem() for n in range(150)})
    found = keys(space)
    assert (found["refused"], len(found["files"])) == (150, 100)
    assert subjects(space, "keys-in-input", "--no-scan", task=policy()) == []
