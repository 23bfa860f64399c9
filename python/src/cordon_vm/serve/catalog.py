"""What a sandbox can start from: the policy's image, another in the store, or a caller's template.

As in E2B, a snapshot is a kind of template."""

import secrets
from pathlib import Path
from typing import Literal

from .settings import Settings, Stored
from .wire import Refusal

DEFAULT_TAG = "default"
BUILT_IN = ("base", "code-interpreter-v1")
VERSIONS_MAX = 1000

# Programs that were written for E2B count on this account. Each program that this starts would add
# to every sandbox's start, so the shell does the searching.
ADD_USER = """
taken=:
for file in /etc/passwd /etc/group; do
    [ -f $file ] || continue
    while IFS=: read -r name _ id _ || [ "$name" ]; do
        [ "$file:$name" = /etc/passwd:user ] && exit
        taken=$taken$id:
    done <$file
done
set -e
id=1000
while [ "${taken#*:$id:}" != "$taken" ]; do id=$((id + 1)); done
echo "user:x:$id:$id::/home/user:/bin/bash" >>/etc/passwd
echo "user:x:$id:" >>/etc/group
[ ! -f /etc/shadow ] || echo 'user:*::0:99999:7:::' >>/etc/shadow
[ ! -d /etc/sudoers.d ] || echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
! command -v install >/dev/null || exec install -d -o $id -g $id /home/user
mkdir -p /home/user
exec chown $id:$id /home/user
"""


class Template(Stored):
    name: str
    tags: dict[str, str] = {}
    """Each leads to a version."""


class Version(Stored):
    """A build or a snapshot."""

    template: str
    created: float = 0
    status: Literal["waiting", "building", "ready", "error"] = "waiting"
    reason: str = ""
    tags: list[str] = []
    image: str | None = None
    snapshot_of: str | None = None
    is_bare: bool = False
    """Nothing has added E2B's user to it."""
    user: str = "user"
    workdir: str = ""
    memory: int | None = None
    cpus: int | None = None
    start_command: str = ""
    ready_command: str = ""


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._home = settings, settings.home
        self.templates = self._home.load(Template)
        self.versions = self._home.load(Version)
        self.logs: dict[str, list[dict[str, str]]] = {}
        self._usual: Version | None = None
        for version in self.versions.values():
            if version.status == "building":
                version.status, version.reason = "error", "the server was stopped during the build"

    def file_of(self, version: Version) -> Path:
        return self._home.folder("snapshots") / f"{version.id}.snapshot"

    def find(self, name: str) -> Template | None:
        named = (each for each in self.templates.values() if each.name == name.lower())
        return self.templates.get(name) or next(named, None)

    def need(self, name: str) -> Template:
        if not (template := self.find(name)):
            raise Refusal(404, f"template '{name}' not found")
        return template

    def add(self, name: str | None, version: Version) -> Template:
        """A name may end in a tag."""
        invented = secrets.token_hex(10)
        name, _, tag = (name or invented).partition(":")
        if name.lower() in BUILT_IN:
            raise Refusal(400, f"the template {name} is the policy's image; choose another name")
        if len(self.versions) >= VERSIONS_MAX:
            raise Refusal(429, f"the server has {VERSIONS_MAX} builds and snapshots; delete some")
        template = self.find(name) or Template(id=invented, name=name.lower())
        version.template = template.id
        version.tags = version.tags + [tag] * bool(tag) or [DEFAULT_TAG]
        self.templates[template.id], self.versions[version.id] = template, version
        self._home.save(template)
        self._home.save(version)
        return template

    def tag(self, version: Version, tags: list[str]) -> None:
        template = self.templates[version.template]
        template.tags |= dict.fromkeys(tags, version.id)
        self._home.save(template)

    def settle(self, version: Version, reason: str = "") -> None:
        """Its tags move only now, so a build that fails takes nothing away."""
        version.status, version.reason = "error" if reason else "ready", reason
        self._home.save(version)
        if not reason:
            self.tag(version, version.tags)

    async def delete(self, template: Template) -> None:
        versions = [each for each in self.versions.values() if each.template == template.id]
        if any(version.status == "building" for version in versions):
            raise Refusal(409, "the template is being built; wait for that to end")
        del self.templates[template.id]
        self._home.remove(template)
        for version in versions:
            del self.versions[version.id]
            self.logs.pop(version.id, None)
            self._home.remove(version)
            self.file_of(version).unlink(missing_ok=True)
        if images := [version.image for version in versions if version.image]:
            await self._settings.program.call("image", "rm", *images)

    def version_of(self, reference: str) -> Version | None:
        name, _, tag = reference.partition(":")
        if not (template := self.find(name)):
            return None
        version = self.versions.get(template.tags.get(tag or DEFAULT_TAG, tag))
        if not version or version.template != template.id or version.status != "ready":
            raise Refusal(404, f"tag '{tag or DEFAULT_TAG}' does not exist for template '{name}'")
        return version

    async def _of_image(self, name: str) -> Version:
        if not (image := await self._settings.find_image(name)):
            raise Refusal(
                404,
                f"template '{name}' not found, and Cordon's store has no such image; build the "
                "template, or ask the operator to run `cordon image pull`",
            )
        user, workdir = image["user"] or "user", image["workdir"] or ""
        version = Version(id="", template="", image=image["name"], user=user, workdir=workdir)
        version.is_bare = True
        return version

    async def resolve(self, reference: str) -> Version:
        if reference not in BUILT_IN:
            return self.version_of(reference) or await self._of_image(reference)
        self._usual = self._usual or await self._of_image(self._settings.image)
        return self._usual
