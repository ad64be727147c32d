"""Compare models on scikit-learn's diabetes data, and see what one bad prediction does.

Needs scikit-learn and the extra `plot`. Writes diabetes_report.html.
"""

from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import fastmetrics as fm

x, y = load_diabetes(return_X_y=True)
models = {
    "linear": LinearRegression(),
    "forest": RandomForestRegressor(random_state=0),
    "neighbours": KNeighborsRegressor(15),
    "tree": DecisionTreeRegressor(random_state=0),
    "baseline": DummyRegressor(),
}
predictions = {name: cross_val_predict(model, x, y) for name, model in models.items()}

# The scores' own intervals overlap. The paired differences say which gaps are real.
print(fm.compare(y, predictions), end="\n\n")

spoilt = predictions["linear"].copy()
spoilt[0] *= 10  # a slipped decimal point
metrics = ["mae", "rmse", "medae", "r2"]
before, after = (fm.evaluate(y, p, metrics=metrics) for p in (predictions["linear"], spoilt))
print(
    fm.Table(
        {
            "metric": metrics,
            "linear": [*before.values()],
            "one prediction spoilt": [*after.values()],
        }
    )
)
print("\nRMSE and R2 move a lot, MAE a little and the median hardly at all.\n")
print(*fm.diagnose(y, spoilt), fm.worst_errors(y, spoilt, k=3).rows, sep="\n")

print("\nWrote", fm.write_html_report("diabetes_report.html", y, predictions, title="Diabetes"))
