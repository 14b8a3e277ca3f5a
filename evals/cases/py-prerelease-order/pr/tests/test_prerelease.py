import unittest

from versions import newest


class PrereleaseTest(unittest.TestCase):
    def test_after_earlier_releases(self):
        self.assertEqual(newest(["1.1.0", "1.2.0-rc.1"]), "1.2.0-rc.1")
