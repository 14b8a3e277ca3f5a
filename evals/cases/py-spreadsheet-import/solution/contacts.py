import csv
import io


def read_contacts(data):
    """Turn the bytes of a CSV file into (name, address) pairs."""
    rows = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    return [(row["name"], row["address"]) for row in rows]
