import unittest

from intervals import merge


class MergeTest(unittest.TestCase):
    def test_joins_what_overlaps_or_touches(self):
        self.assertEqual(merge([(5, 7), (1, 3), (2, 5)]), [(1, 7)])

    def test_keeps_gaps(self):
        self.assertEqual(merge([(4, 6), (1, 2)]), [(1, 2), (4, 6)])

    def test_drops_what_is_empty(self):
        self.assertEqual(merge([(3, 3)]), [])

    def test_refuses_what_is_backwards(self):
        self.assertRaises(ValueError, merge, [(2, 1)])


if __name__ == "__main__":
    unittest.main(verbosity=2)
