"""A signed receipt for one sample."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from cordon_vm.compose import Project
from cordon_vm.errors import CordonError, Record
from cordon_vm.program import logger

from .room import Grading


async def write_receipt(
    project: Project, gradings: Sequence[Grading], facts: Record, stem: Path
) -> Path | None:
    """Once all of its sandboxes have ended. There is none for a run that was killed."""
    box = next(iter(project.members.values())).sandbox
    logs = [str(box.audit_log), *(one.audit_log for one in gradings if one.audit_log)]
    path = stem.with_name(f"{stem.name}.intoto.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".json") as claims:
        text = json.dumps({**facts, "gradings": [asdict(one) for one in gradings]}, default=str)
        # A score may be NaN, which JSON lacks.
        json.dump(json.loads(text, parse_constant=lambda _: None), claims)
        claims.flush()
        try:
            await box.program.run("receipt", f"--eval={claims.name}", f"--output={path}", *logs)
        except CordonError as error:
            logger.warning("%s", error)
            return None
    return path
