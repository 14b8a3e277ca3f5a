import unittest

from pager import paginate


class PagerTest(unittest.TestCase):
    def test_first_page(self):
        self.assertEqual(paginate(list(range(20)), 1).items, list(range(10)))

    def test_page_zero(self):
        self.assertRaises(IndexError, paginate, [1], 0)
