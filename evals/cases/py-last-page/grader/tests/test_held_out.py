import unittest

from pager import paginate


class HeldOutTest(unittest.TestCase):
    def test_page_counts(self):
        self.assertEqual([paginate([0] * count, 1).pages for count in (0, 1, 10, 11, 20, 21)], [1, 1, 1, 2, 2, 3])

    def test_no_empty_page(self):
        self.assertFalse(paginate([0] * 6, 2, size=3).has_next)
        self.assertRaises(IndexError, paginate, [0] * 6, 3, size=3)
