import unittest

from contacts import read_contacts


class SpreadsheetTest(unittest.TestCase):
    def test_mark_and_quotes(self):
        data = 'name,address\r\nCafé,"2, High St"\r\n'.encode("utf-8-sig")
        self.assertEqual(read_contacts(data), [("Café", "2, High St")])
