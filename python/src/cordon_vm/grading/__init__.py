"""Grading a task away from the machine that its agent owned, and a receipt for the score."""

from .receipts import write_receipt
from .room import SETTING, Grading, Room, Tampered, mode_of, open_room
from .screening import Screen

__all__ = [
    "SETTING",
    "Grading",
    "Room",
    "Screen",
    "Tampered",
    "mode_of",
    "open_room",
    "write_receipt",
]
