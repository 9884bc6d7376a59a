"""A usual tabular model, on made-up customers: numbers with gaps, a category, and 100 boosted trees."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

NUMBERS = ["age", "income", "months", "calls"]


def customers(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    columns = {
        "age": random.integers(18, 80, count),
        "income": random.lognormal(10.5, 0.5, count).round(2),
        "months": random.integers(1, 120, count),
        "calls": random.poisson(2, count),
    }
    return pd.DataFrame(columns, dtype=np.float32).assign(plan=random.choice(["basic", "plus", "pro"], count))


def trained() -> Pipeline:
    known = customers(2000, seed=0)
    risk = known.calls - known.months / 30 + (known.plan == "basic") + np.random.default_rng(0).normal(size=len(known))
    prepare = make_column_transformer((SimpleImputer(), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["plan"]))
    return make_pipeline(prepare, GradientBoostingClassifier(random_state=0)).fit(
        known, np.where(risk > 1, "yes", "no")
    )
