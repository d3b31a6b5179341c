"""The table that r_values.R makes, and R's answers for it."""

import json
from pathlib import Path

import pandas as pd

R = json.loads(Path(__file__).with_name("r_values.json").read_text())
DATA = pd.DataFrame(R["data"])
X = DATA[["x", "u", "group"]]
