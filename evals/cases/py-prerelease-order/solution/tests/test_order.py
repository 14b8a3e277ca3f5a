import unittest

from versions import newest


class OrderTest(unittest.TestCase):
    def test_release_wins(self):
        self.assertEqual(newest(["1.2.0-rc.1", "1.2.0"]), "1.2.0")
