import unittest

from service import accepts, settings


class UploadsTest(unittest.TestCase):
    def test_raised_limit(self):
        self.assertTrue(accepts(11 * 1024 * 1024, settings({"APP_MAX_UPLOAD_MB": "20"})))
