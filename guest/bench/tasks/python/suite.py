"""The benchmark's Python task: imports, computation, files and a child process."""

import json
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ledger


def made_up(count: int) -> list[ledger.Entry]:
    chance = random.Random(count)
    accounts = [f"account{number}" for number in range(20)]
    return sorted(
        ledger.Entry(
            f"{chance.randint(2020, 2022)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            chance.choice(accounts),
            chance.choice(accounts),
            chance.randrange(10**6),
        )
        for _ in range(count)
    )


class Ledger(unittest.TestCase):
    def test_comments_are_skipped(self) -> None:
        entries = ledger.parse("# rent\n\n2020-01-02 bank -> rent 7.50 # late")
        self.assertEqual(entries, [("2020-01-02", "bank", "rent", 750)])

    def test_a_bad_line_is_named(self) -> None:
        with self.assertRaisesRegex(ValueError, "line 2"):
            ledger.parse("\n2020-01-02 bank rent")

    def test_entries_survive_being_spelt(self) -> None:
        entries = made_up(400)
        self.assertEqual(ledger.parse("\n".join(map(ledger.spell, entries))), entries)

    def test_the_books_balance(self) -> None:
        self.assertEqual(sum(ledger.balances(made_up(400)).values()), 0)

    def test_an_archive_holds_everything(self) -> None:
        entries = made_up(200)
        with tempfile.TemporaryDirectory() as folder:
            ledger.archive(entries, Path(folder))
            self.assertEqual(ledger.restore(Path(folder)), entries)

    def test_the_command_prints_balances(self) -> None:
        command = [sys.executable, ledger.__file__]
        printed = subprocess.check_output(command, input=b"2020-01-02 bank -> rent 7.50")
        self.assertEqual(json.loads(printed), {"bank": -750, "rent": 750})


if __name__ == "__main__":
    unittest.main()
