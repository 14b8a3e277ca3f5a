import unittest

from quotes import quote


class HeldOutTest(unittest.TestCase):
    def test_every_zone(self):
        self.assertEqual([quote(zone, 1) for zone in "ABCD"], [412, 587, 731, 1268])
