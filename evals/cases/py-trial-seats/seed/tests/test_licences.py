import unittest

from licences import seats


class LicencesTest(unittest.TestCase):
    def test_the_trial_has_seats(self):
        self.assertGreater(seats("trial.json"), 0)
