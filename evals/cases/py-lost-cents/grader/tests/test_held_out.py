import unittest

from bills import split


class HeldOutTest(unittest.TestCase):
    def test_largest_loss_first(self):
        self.assertEqual(split(100, [3, 3, 1]), [43, 43, 14])
        self.assertEqual(split(100, [1, 2]), [33, 67])

    def test_weight_zero(self):
        self.assertEqual(split(5, [0, 1, 1]), [0, 3, 2])

    def test_refund(self):
        self.assertEqual(split(-1000, [1, 1, 1]), [-334, -333, -333])

    def test_huge(self):
        self.assertEqual(sum(split(10**18 + 1, [3, 5, 7])), 10**18 + 1)
