import unittest

from versions import newest


class VersionsTest(unittest.TestCase):
    def test_numbers(self):
        self.assertEqual(newest(["1.9.0", "1.10.0"]), "1.10.0")
