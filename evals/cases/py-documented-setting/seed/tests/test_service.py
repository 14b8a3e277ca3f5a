import unittest

from service import accepts, settings


class ServiceTest(unittest.TestCase):
    def test_port(self):
        self.assertEqual(settings({"APP_PORT": "81"})["port"], 81)

    def test_too_large(self):
        self.assertFalse(accepts(11 * 1024 * 1024, settings({})))
