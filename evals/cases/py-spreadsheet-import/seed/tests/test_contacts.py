import unittest

from contacts import read_contacts


class ContactsTest(unittest.TestCase):
    def test_columns_in_any_order(self):
        self.assertEqual(read_contacts(b"address,name\n1 Mill Lane,Bakery\n\n"), [("Bakery", "1 Mill Lane")])
