import unittest

from bucket import Bucket


class BucketTest(unittest.TestCase):
    def test_empties_and_refills(self):
        now = [0]
        bucket = Bucket(1, 1, lambda: now[0])
        self.assertEqual([bucket.take(), bucket.take()], [True, False])
        now[0] = 1
        self.assertTrue(bucket.take())
