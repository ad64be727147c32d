"""Writes diabetes_predictions.csv: out-of-fold predictions of disease progression.

The data is scikit-learn's copy of the diabetes study in Efron, Hastie, Johnstone and Tibshirani,
"Least Angle Regression", Annals of Statistics, 2004.
"""

from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

x, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
table = y.astype(int).to_frame("actual")
table["linear"] = cross_val_predict(LinearRegression(), x, y).round(1)
table["forest"] = cross_val_predict(RandomForestRegressor(random_state=0), x, y).round(1)
table["age"] = x["age"].map(lambda age: "18-39" if age < 40 else "40-59" if age < 60 else "60-79")
table.to_csv(Path(__file__).with_name("diabetes_predictions.csv"), index=False)
