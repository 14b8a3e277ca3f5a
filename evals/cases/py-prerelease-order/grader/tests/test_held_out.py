import unittest
from itertools import combinations

from versions import newest


class HeldOutTest(unittest.TestCase):
    def test_every_pair(self):
        ordered = [
            "1.9.9",
            "2.0.0-7",
            "2.0.0-beta",
            "2.0.0-beta.2",
            "2.0.0-beta.10",
            "2.0.0-beta.x",
            "2.0.0-rc",
            "2.0.0",
        ]
        for older, newer in combinations(ordered, 2):
            self.assertEqual((newest([older, newer]), newest([newer, older])), (newer, newer))
