"""The hidden tests. Root runs them, and they run the agent's code as nobody, in other processes.

So that code can neither read them nor speak for them.
"""

import subprocess
import unittest

CASES = {"Hello, World!": "hello-world", "  a  --  b  ": "a-b", "Top 10": "top-10"}


class SlugTest(unittest.TestCase):
    def test_keeps_only_words_and_joins_them_with_one_dash(self) -> None:
        for title, expected in CASES.items():
            command = ["python3", "/work/slug.py", title]
            done = subprocess.run(
                command, user="nobody", group="nogroup", extra_groups=[], capture_output=True
            )
            self.assertEqual(done.stdout.decode(errors="replace"), expected + "\n")


if __name__ == "__main__":
    unittest.main()
