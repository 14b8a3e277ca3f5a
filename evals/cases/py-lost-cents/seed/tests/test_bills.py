import unittest

from bills import split


class BillsTest(unittest.TestCase):
    def test_by_weight(self):
        self.assertEqual(split(900, [2, 1]), [600, 300])

    def test_nobody(self):
        self.assertRaises(ValueError, split, 100, [])
