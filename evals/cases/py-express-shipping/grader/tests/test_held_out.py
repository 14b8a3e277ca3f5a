import unittest

from shipping import shipping


class HeldOutTest(unittest.TestCase):
    def test_express_on_a_free_order(self):
        self.assertEqual(shipping(8000, 3, express=True), 900)

    def test_just_under(self):
        self.assertEqual((shipping(4999, 1), shipping(4999, 1, express=True)), (600, 1500))
