"""Where a service's image comes from: its `image` or its `build`."""

import os
import re
from pathlib import Path

from cordon_vm.building import Build
from cordon_vm.compose.values import Value, variables_of
from cordon_vm.images import Reference, Source
from cordon_vm.trust import Trust

_OWN_PLATFORM, _PLATFORM = (
    ("linux/arm64", "linux(/(arm64|aarch64)(/v8)?)?")
    if os.uname().machine == "aarch64"
    else ("linux/amd64", "linux(/(amd64|x86_64)(/v1)?)?")
)


def _why_offline(network: Value, trust: Trust) -> str | None:
    """Docker gives a build the internet unasked, so a task that is not trusted is not refused."""
    if network and network.choice("default", "host", "none") == "none":
        return "Its `build.network` is `none`"
    return trust.refusal


def _build(written: Value, trust: Trust) -> Build:
    build = written["build"].only(
        *("context", "dockerfile", "dockerfile_inline", "args", "target", "platforms", "network"),
        *("no_cache", "pull", "labels", "tags", "cache_from"),
    )
    platforms = build["platforms"].texts()
    if platforms and not any(re.fullmatch(_PLATFORM, platform) for platform in platforms):
        raise build["platforms"].refuse(f"Cordon runs only {_OWN_PLATFORM} here")
    context = (build["context"] or build["x-base"]).host_path()
    dockerfile: Path | str | None = build["dockerfile_inline"].optional()
    if dockerfile and build["dockerfile"]:
        raise build.refuse("`dockerfile` cannot go with `dockerfile_inline`; keep one")
    if not dockerfile:
        # Only the person's own files can have put the context elsewhere.
        within = trust if context.is_relative_to(trust.folder) else Trust(context)
        name = build["dockerfile"].optional() or "Dockerfile"
        dockerfile = within.confine(name, context, build["dockerfile"].place)
    return Build(
        context,
        dockerfile,
        arguments=tuple(sorted(variables_of(build["args"]).items())),
        target=build["target"].optional(),
        no_cache=build["no_cache"].flag(),
        allow=tuple(written["x-cordon"]["allow"].texts()),
        image=written["image"].optional(),
        why_offline=_why_offline(build["network"], trust),
    )


def source_of(written: Value, services: Value, trust: Trust) -> Source:
    if written["platform"].optional():
        written["platform"].matching(
            _PLATFORM, f"{_OWN_PLATFORM}, which is all that Cordon runs here"
        )
    image = written["image"].optional()
    namesakes = (other for _, other in services.items() if image and other["image"].raw == image)
    for builder in (written, *namesakes):
        if builder["build"]:
            return _build(builder, trust)
    if not image:
        raise written.refuse("give it an `image` or a `build`")
    policy = written["pull_policy"].optional()
    if policy:
        written["pull_policy"].choice("always", "never", "missing", "if_not_present", "build")
    if written["x-local"].flag() or policy == "never":
        return Reference(image, "never")
    return Reference(image, "always" if policy == "always" else "missing")
