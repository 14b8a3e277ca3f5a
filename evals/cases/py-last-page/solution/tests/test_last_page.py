import unittest

from pager import paginate


class LastPageTest(unittest.TestCase):
    def test_a_short_last_page(self):
        self.assertEqual(paginate(list(range(25)), 3).items, [20, 21, 22, 23, 24])
