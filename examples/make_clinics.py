"""Writes trust.txt and patients.csv: five made-up clinics, with 900 made-up patients each."""

import csv
import random
from pathlib import Path

Path("trust.txt").write_text("north central\nsouth central\nwest central\nwest harbour\n")

invent = random.Random(0)
with Path("patients.csv").open("w", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["id", "age", "sex", "pressure"])
    for clinic in ("north", "south", "west", "central", "harbour") * 900:
        age = invent.randint(18, 90)
        rows.writerow([clinic, age, invent.choice("FM"), round(invent.gauss(105 + age / 2, 12))])
