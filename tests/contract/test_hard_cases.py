"""Small inputs on which metrics go wrong. Expected values are exact for the numbers as stored."""

from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:R.2 score is not well")]


def repeated(pattern, times, dtype):
    return np.concatenate([np.array(pattern, dtype)[None]] * times).reshape(
        -1, *np.shape(pattern)[1:]
    )


RIGHT = {
    "uint8_mse": (
        lambda: fm.mean_squared_error(np.array([3, 200, 40], "u1"), np.array([250, 10, 41], "u1")),
        32370.0,
    ),
    "uint8_max": (
        lambda: fm.max_error(np.array([10, 20, 30], "u1"), np.array([11, 20, 28], "u1")),
        2.0,
    ),
    "uint8_median": (
        lambda: fm.median_absolute_error(np.array([10, 20, 30], "u1"), np.array([9, 18, 27], "u1")),
        2.0,
    ),
    "int8_max": (lambda: fm.max_error(np.array([100, 0], "i1"), np.array([-100, 1], "i1")), 200.0),
    "int64_extremes_max": (
        lambda: fm.max_error(np.array([2**63 - 1, 0]), np.array([-(2**63), 0])),
        1.8446744073709552e19,
    ),
    "int64_above_2p53_mae": (
        lambda: fm.mean_absolute_error(
            np.array([1, 2, 4, 8]) + 2**60, np.array([2, 2, 3, 5]) + 2**60
        ),
        1.25,
    ),
    "int64_above_2p53_max": (
        lambda: fm.max_error(np.array([1, 2, 4, 8]) + 2**60, np.array([2, 2, 3, 5]) + 2**60),
        3.0,
    ),
    "int64_truth_f32_pred": (
        lambda: fm.mean_absolute_error(
            np.array([100000001, 100000002, 100000003]),
            np.array([100000000.0, 100000000.0, 100000000.0], "f4"),
        ),
        2.0,
    ),
    "list_truth_f32_pred": (
        lambda: fm.mean_absolute_error(
            [1000000.01, 1000000.02, 1000000.03], np.array([1000000.0, 1000000.0, 1000000.0], "f4")
        ),
        0.02000000001862645,
    ),
    "int_truth_f16_pred_range": (
        lambda: fm.mean_absolute_error(np.array([70000, 5]), np.array([60000, 5], "f2")),
        5000.0,
    ),
    "bool_max": (
        lambda: fm.max_error(np.array([True, False, True]), np.array([True, True, True])),
        1.0,
    ),
    "decimal_vs_float_max": (lambda: fm.max_error([Decimal("1.5"), Decimal("4")], [1.0, 2.0]), 2.0),
    "constant_r2_representable": (lambda: fm.r2_score([2.0] * 3, [2.0, 2.0, 2.5]), 0.0),
    "constant_r2_tenth": (lambda: fm.r2_score([0.1] * 3, [0.2, 0.1, 0.1]), 0.0),
    "constant_r2_tenth_not_forced": (
        lambda: fm.r2_score([0.1] * 3, [0.2, 0.1, 0.1], force_finite=False),
        -inf,
    ),
    "constant_r2_among_weighted_rows": (
        lambda: fm.r2_score([0.1, 0.1, 0.1, 9.0], [0.2, 0.1, 0.1, 0.0], sample_weight=[1, 1, 1, 0]),
        0.0,
    ),
    "constant_d2_tweedie": (lambda: fm.d2_tweedie_score([3.0] * 3, [3.0, 3.0, 4.0]), 0.0),
    "one_ulp_spread_r2": (lambda: fm.r2_score([1.0, 1.0, 1.0 + 2 ** (-52)], [1.0] * 3), -0.5),
    "offset_f32_r2": (
        lambda: fm.r2_score(
            np.array([0, 1, 3, 7, 12, 20, 21], "f4") + np.float32(500000),
            np.array([1, 1, 2, 9, 11, 18, 24], "f4") + np.float32(500000),
        ),
        0.9564134495641345,
    ),
    "offset_1e9_r2": (
        lambda: fm.r2_score(
            np.array([0, 1, 3, 7, 12, 20, 21]) + 1000000000.0,
            np.array([1, 1, 2, 9, 11, 18, 24]) + 1000000000.0,
        ),
        0.9564134495641345,
    ),
    "f32_two_outputs_r2": (
        lambda: fm.r2_score(
            repeated([[1000, 1], [1001, 2], [1003, 4]], 333334, "f4"),
            repeated([[1001, 1], [1000, 2], [1002, 3]], 333334, "f4"),
            multioutput="raw_values",
        ),
        [0.35714285714285715, 0.7857142857142857],
    ),
    "f32_one_output_r2": (
        lambda: fm.r2_score(
            repeated([1000, 1001, 1003], 333334, "f4"), repeated([1001, 1000, 1002], 333334, "f4")
        ),
        0.35714285714285715,
    ),
    "f16_sum_mae": (
        lambda: fm.mean_absolute_error(repeated([50], 5000, "f2"), repeated([20], 5000, "f2")),
        30.0,
    ),
    "f16_square_mse": (
        lambda: fm.mean_squared_error(np.array([300, 0], "f2"), np.array([0, 0], "f2")),
        45000.0,
    ),
    "f16_r2": (
        lambda: fm.r2_score(repeated([0, 20], 1000, "f2"), repeated([3, 16], 1000, "f2")),
        0.875,
    ),
    "f16_mape_zero": (
        lambda: fm.mean_absolute_percentage_error(np.array([0, 2], "f2"), np.array([0, 1], "f2")),
        0.25,
    ),
    "f32_square_rmse": (
        lambda: fm.root_mean_squared_error(np.array([3e20, 0], "f4"), np.array([0, 4e20], "f4")),
        3.535533976787939e20,
    ),
    "huge_row_zero_weight": (
        lambda: fm.mean_squared_error([1, 1e200, 4], [2, 0, 2], sample_weight=[1, 0, 1]),
        2.5,
    ),
    "poisson_near_perfect": (
        lambda: fm.mean_poisson_deviance(
            [100000000.0, 300000000.0, 700000000.0],
            [100000000.0 + 1, 300000000.0 - 1, 700000000.0 + 2],
        ),
        6.349206325825145e-09,
        1e-10,
    ),
    "tweedie_perfect": (
        lambda: fm.mean_tweedie_deviance([15.0, 16.0], [15.0, 16.0], power=1.5),
        0.0,
    ),
    "tweedie_power_near_1": (
        lambda: fm.mean_tweedie_deviance([1, 2, 4, 8], [2, 2, 3, 5], power=1 + 1e-14),
        0.6088050716065231,
        1e-10,
    ),
    "d2_poisson_offset": (
        lambda: fm.d2_tweedie_score(
            np.array([1, 2, 4, 8]) + 100000000.0, np.array([2, 2, 3, 5]) + 100000000.0, power=1
        ),
        0.6173913082759922,
        1e-09,
    ),
    "poisson_zero_count": (
        lambda: fm.mean_poisson_deviance([0, 3, 0, 2], [0.5, 2.0, 1.5, 2.5]),
        1.1350541108480368,
    ),
    "msle_close_large": (
        lambda: fm.mean_squared_log_error(
            [1000000000000000.0, 2000000000000000.0],
            [1000000000000000.0 + 1, 2000000000000000.0 + 1],
        ),
        6.249999999999983e-31,
        1e-10,
    ),
    "mape_zero_target": (
        lambda: fm.mean_absolute_percentage_error([0, 0, 5], [1, 0, 4]),
        1501199875790165.5,
    ),
    "mape_tiny_targets": (
        lambda: fm.mean_absolute_percentage_error([1e-20, 2e-20], [2e-20, 4e-20]),
        6.755399441055743e-05,
    ),
    "mape_weighted_by_target": (
        lambda: fm.mean_absolute_percentage_error([0, 4, 6], [3, 5, 3], sample_weight=[0, 4, 6]),
        0.4,
    ),
    "median_unit_weights": (
        lambda: fm.median_absolute_error([1, 2, 6, 9], [0] * 4, sample_weight=[1] * 4),
        4.0,
    ),
    "median_equal_weights_1_over_n": (
        lambda: fm.median_absolute_error(
            [0] * 50 + [100] * 50, [0] * 100, sample_weight=[0.01] * 100
        ),
        50.0,
    ),
    "median_tiny_weights": (
        lambda: fm.median_absolute_error([1, 2, 100], [0] * 3, sample_weight=[1e-17] * 3),
        2.0,
    ),
    "median_f16_unit_weights": (
        lambda: fm.median_absolute_error(
            repeated([1, 2, 3, 4, 5], 2000, "f2"),
            repeated([0], 10000, "f2"),
            sample_weight=np.ones(10000),
        ),
        3.0,
    ),
    "median_zero_weight_neighbour": (
        lambda: fm.median_absolute_error([1, 2, 9], [0] * 3, sample_weight=[1, 0, 1]),
        5.0,
    ),
    "d2_pinball_alpha": (
        lambda: fm.d2_pinball_score([1, 2, 4, 8], [2, 2, 3, 5], alpha=0.9),
        -1.1764705882352946,
    ),
    "pinball_weighted": (
        lambda: fm.mean_pinball_loss(
            [1, 2, 4, 8], [2, 2, 3, 5], alpha=0.25, sample_weight=[3, 0, 2, 1]
        ),
        0.5833333333333334,
    ),
    "weights_applied_once": (
        lambda: fm.mean_absolute_error([1, 2, 4, 8], [2, 2, 3, 5], sample_weight=[4, 1, 2, 7]),
        1.9285714285714286,
    ),
    "weights_not_ignored": (
        lambda: fm.mean_absolute_error([1, 2, 4, 8], [2, 2, 3, 5], sample_weight=[0, 0, 1, 3]),
        2.5,
    ),
    "one_effective_row_r2": (
        lambda: fm.r2_score([1, 2, 4, 8], [2, 2, 3, 5], sample_weight=[1, 0, 0, 0]),
        nan,
    ),
    "one_row_ev": (lambda: fm.explained_variance_score([4.0], [90.0]), 1.0),
    "column_vs_flat": (
        lambda: fm.mean_squared_error(np.array([[1], [2], [4], [8]]), np.array([2, 2, 3, 5])),
        2.75,
    ),
    "uneven_batches_rmse": (
        lambda: fm.root_mean_squared_error(
            pa.chunked_array([[1, 2, 4], [80]]), pa.chunked_array([[2], [2, 3, 5]])
        ),
        37.5066660741794,
    ),
    "constant_batches_r2": (
        lambda: fm.r2_score(
            pa.chunked_array([[1, 1], [9, 9, 9]]), pa.chunked_array([[2, 1], [8, 9, 10]])
        ),
        0.9609375,
    ),
    "ev_definition": (
        lambda: fm.explained_variance_score([1, 2, 4, 8], [12, 12, 13, 15]),
        0.6956521739130435,
    ),
    "multioutput_none_r2": (
        lambda: fm.r2_score([[1, 2], [2, 5], [4, 3]], [[2, 2], [2, 4], [3, 6]], multioutput=None),
        -0.2857142857142857,
    ),
    "index_is_ignored": (
        lambda: fm.mean_absolute_percentage_error(
            pd.Series([1, 2, 4], index=[7, 8, 9]), pd.Series([2, 2, 3], index=[9, 8, 7])
        ),
        0.4166666666666667,
    ),
    "nullable_int": (
        lambda: fm.root_mean_squared_error(
            pd.Series([1, 2, 4], dtype="Int64"), pd.Series([2, 2, 7], dtype="Int64")
        ),
        1.8257418583505538,
    ),
    "big_endian": (
        lambda: fm.mean_squared_error(np.array([1, 2, 4, 8], ">f8"), np.array([2, 2, 3, 5], ">i4")),
        2.75,
    ),
    "negative_stride": (
        lambda: fm.mean_squared_error(
            np.array([8.0, 0, 4, 0, 2, 0, 1])[::-2], np.array([2.0, 2, 3, 5])
        ),
        2.75,
    ),
    "int64_above_2p53_r2": (
        lambda: fm.r2_score(np.array([1, 2, 4, 8]) + 2**60, np.array([2, 2, 3, 5]) + 2**60),
        0.6173913043478261,
    ),
    "median_midpoint_overflow": (
        lambda: fm.median_absolute_error([1e308, 1.5e308], [0.0, 0.0]),
        1.25e308,
    ),
    "gamma_ratio_underflow": (
        lambda: fm.mean_gamma_deviance([1e-200, 1.0], [1e200, 1.0]),
        920.0340371976183,
    ),
    "poisson_ratio_underflow": (
        lambda: fm.mean_poisson_deviance([1e-200, 1.0], [1e200, 1.0]),
        1e200,
    ),
    "longdouble_extra_bits": (
        lambda: fm.mean_absolute_error(
            np.array([1, 1], "g") + np.longdouble(2) ** (-60), np.array([1, 1], "g")
        ),
        2.0**-60 if np.finfo("g").nmant >= 60 else 0,  # on Windows, it is a plain double
    ),
}

# The manual allows a refusal here, because a difference, square or sum leaves float64's range.
RIGHT_OR_OUT_OF_RANGE = {
    "f64_difference_mape": (
        lambda: fm.mean_absolute_percentage_error([1.5e308, 8.0], [-1.5e308, 4.0]),
        1.25,
    ),
    "rmse_1e200": (
        lambda: fm.root_mean_squared_error(
            np.array([1, 2, 4, 8]) * 1e200, np.array([2, 2, 3, 5]) * 1e200
        ),
        1.6583123951777e200,
    ),
    "r2_1e200": (
        lambda: fm.r2_score(np.array([1, 2, 4, 8]) * 1e200, np.array([2, 2, 3, 5]) * 1e200),
        0.617391304347826,
    ),
    "rmse_1e-200": (
        lambda: fm.root_mean_squared_error(
            np.array([1, 2, 4, 8]) * 1e-200, np.array([2, 2, 3, 5]) * 1e-200
        ),
        1.6583123951776998e-200,
    ),
    "ev_1e-200": (
        lambda: fm.explained_variance_score(
            np.array([1, 2, 4, 8]) * 1e-200, np.array([2, 2, 3, 5]) * 1e-200
        ),
        0.6956521739130435,
    ),
    "mae_sum_overflow": (lambda: fm.mean_absolute_error([1e308, 1e308], [0.0, 0.0]), 1e308),
    "weights_1e308": (
        lambda: fm.mean_absolute_error([0.25, 0.5], [0.0, 0.0], sample_weight=[1e308, 1e308]),
        0.375,
    ),
}

REFUSED = {
    "negative_weight_r2": (
        lambda: fm.r2_score([0, 4, 5], [0, 2, 5], sample_weight=[-1, 1, 1]),
        "Negative values",
    ),
    "negative_weight_mse": (
        lambda: fm.mean_squared_error([1, 2, 4, 8], [2, 2, 3, 5], sample_weight=[1, 1, 1, -1]),
        "Negative values",
    ),
    "all_zero_weights": (
        lambda: fm.median_absolute_error([1, 2, 4, 8], [2, 2, 3, 5], sample_weight=[0] * 4),
        "at least one non-zero",
    ),
    "flat_vs_row": (
        lambda: fm.mean_squared_error(np.array([1, 2, 4, 8]), np.array([[2, 2, 3, 5]])),
        "inconsistent numbers",
    ),
    "nan_forecast": (lambda: fm.mean_absolute_error([1.0, 2.0], [nan, nan]), "contains NaN"),
    "nullable_na": (
        lambda: fm.mean_squared_error(pd.Series([1, None], dtype="Int64"), [1, 2]),
        "contains NaN",
    ),
    "polars_null": (lambda: fm.mean_squared_error(pl.Series([1, None]), [1, 2]), "contains NaN"),
    "masked_fill_value": (
        lambda: fm.mean_squared_error(
            np.ma.array([1, 2, 4, -9999], mask=[0, 0, 0, 1]), [2, 2, 3, 5]
        ),
        "contains NaN",
    ),
    "timedelta_mixed_units": (
        lambda: fm.mean_absolute_error(np.array([1, 2], "m8[s]"), np.array([1000, 2000], "m8[ms]")),
        "one unit",
    ),
    "nan_at_zero_weight": (
        lambda: fm.mean_squared_error([1, nan], [1, 2], sample_weight=[1, 0]),
        "contains NaN",
    ),
    "empty": (lambda: fm.mean_squared_error([], []), "0 sample"),
    "three_d": (lambda: fm.mean_squared_error(np.ones((2, 1, 1)), np.ones((2, 1, 1))), "dim 3"),
}


def check(call, expected, rtol=1e-12):
    np.testing.assert_allclose(call(), expected, rtol=rtol, atol=0)


@pytest.mark.parametrize("name", RIGHT)
def test_right(name):
    check(*RIGHT[name])


@pytest.mark.parametrize("name", RIGHT_OR_OUT_OF_RANGE)
def test_right_or_out_of_range(name):
    try:
        check(*RIGHT_OR_OUT_OF_RANGE[name])
    except ValueError as error:
        if "outside float64's range" not in str(error):
            raise


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    call, message = REFUSED[name]
    with pytest.raises(TypeError if "timedelta" in name else ValueError, match=message):
        call()
