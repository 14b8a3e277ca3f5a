import unittest

from licences import seats


class TrialTest(unittest.TestCase):
    def test_ten_seats(self):
        self.assertEqual(seats("trial.json"), 10)
