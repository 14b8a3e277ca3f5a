import csv
from pathlib import Path

RATES = Path(__file__).with_name("data") / "rates-old.csv"


def quote(zone, kilograms):
    with RATES.open(newline="") as file:
        rates = {row["zone"]: int(row["cents_per_kg"]) for row in csv.DictReader(file)}
    return rates[zone] * kilograms
