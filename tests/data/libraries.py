"""Real objects of each library, each with that library's own view of its values.

A maker takes a list, with None for a missing value, and returns (object, view). Libraries are
imported on use, so that the suite also runs where only some are installed, or older ones.
"""

import array
import ctypes
import importlib
import io
import tempfile
from decimal import Decimal
from functools import partial

import numpy as np
import pytest

ALWAYS_INSTALLED = {"narwhals", "pandas", "polars", "pyarrow", "xarray"}
ARROW_DIRECT = ("int8", "uint64", "float32", "float64")


def need(module, version=None):
    """Skips where the library is older, or absent. The absence of a main one is a failure."""
    if module.partition(".")[0] in ALWAYS_INSTALLED:
        importlib.import_module(module)
    return pytest.importorskip(module, version)


def tensor(values, **options):
    return need("torch").tensor(values, **options)


def viewed(make, view):
    def maker(values):
        made = make(values)
        return made, view(made)

    return maker


def as_list(made):
    return np.ma.asanyarray(made).tolist()


def masked(values, dtype=None):
    present = next(value for value in values if value is not None)
    filled = np.array([present if value is None else value for value in values], dtype)
    return np.ma.array(filled, mask=[value is None for value in values])


def from_numpy(make):
    return viewed(make, as_list)


def from_pandas(dtype, wrap="Series"):
    def make(values):
        pd = need("pandas")
        if "pyarrow" in str(dtype):
            need("pyarrow")
        return getattr(pd, wrap)(values, dtype=dtype)

    def view(made):
        return [None if gone else v for v, gone in zip(made.tolist(), made.isna(), strict=True)]

    return viewed(make, view)


def from_polars(dtype, *arguments):
    def make(values):
        pl = need("polars")
        if not hasattr(pl, dtype):
            pytest.skip(f"this polars has no {dtype}")
        if dtype == "Object":
            return pl.Series(values, dtype=pl.Object)
        kind = getattr(pl, dtype)(*arguments)
        # A category of another series, which some releases number together with this one's.
        unrelated = pl.Series(["unrelated"], dtype=pl.Categorical)
        whole = pl.Series([values[-1], *values]).cast(kind)
        assert len(unrelated) == 1
        return pl.concat([whole[1:4], whole[4:]], rechunk=False)

    return viewed(make, lambda made: made.to_list())


def from_pyarrow(change, is_chunked=True):
    def make(values):
        pa = need("pyarrow")
        parts = [values[:3], values[3:]] if is_chunked else [values]
        kind = pa.array(values).type
        arrays = [change(pa.array([None, *part], kind))[1:] for part in parts]
        return pa.chunked_array(arrays) if is_chunked else arrays[0]

    return viewed(make, lambda made: made.to_pylist())


def arrow_as(dtype):
    def change(values):
        pa = need("pyarrow")
        return pa.array(values.to_pylist(), pa.type_for_alias(dtype))

    return change


def as_decimals(values):
    return values.cast(need("pyarrow").decimal128(21, 2))


def as_bool8(values):
    return need("pyarrow", "18").bool8().wrap_array(values.cast("int8"))


def in_pandas(maker):
    def wrapped(values):
        made, view = maker(values)
        return need("pandas").Series(need("pandas").arrays.ArrowExtensionArray(made)), view

    return wrapped


def from_narwhals(maker):
    def make(values):
        return need("narwhals").from_native(maker(values)[0], series_only=True)

    def view(made):
        pairs = zip(made.to_list(), made.is_null().to_list(), strict=True)
        return [None if gone else value for value, gone in pairs]

    return viewed(make, view)


def from_torch(dtype, change=lambda tensor: tensor):
    def make(values):
        torch = need("torch")
        return change(torch.tensor(values).to(getattr(torch, dtype)))

    return viewed(make, lambda made: made.tolist())


def from_ml_dtypes(dtype):
    def make(values):
        return np.array(values).astype(getattr(need("ml_dtypes"), dtype))

    return viewed(make, lambda made: [float(value) for value in made])


def data_array(values):
    coordinates = {"lead": 6 * np.arange(len(values)), "site": 99.0}
    return need("xarray").DataArray(np.array(values), coordinates, "lead")


def hdf5_dataset(dtype, values):
    file = need("h5py").File(io.BytesIO(), "w")
    return file.create_dataset("values", data=np.array(values, dtype))


def netcdf_variable(dtype, values, **attributes):
    file = need("netCDF4").Dataset(tempfile.mktemp(), "w", diskless=True)
    file.createDimension("row", len(values))
    variable = file.createVariable("values", dtype, "row")
    variable.setncatts(attributes)
    variable[:] = masked(values)
    return variable


def zarr_array(dtype, values):
    return need("zarr").array(np.array(values, dtype), chunks=(3,))


def pillow_row(mode, values):
    image = need("PIL.Image").new(mode, (len(values), 1))
    image.putdata([255 * (value > 1) for value in values] if mode == "1" else values)
    return np.asarray(image)[0]


def lightgbm_labels(values):
    features = np.arange(len(values), dtype=float)[:, None]
    data = need("lightgbm").Dataset(features, np.array(values), params={"verbose": -1})
    return data.construct().get_field("label")


def matlab_vector(values):
    io_module, file = need("scipy.io"), io.BytesIO()
    io_module.savemat(file, {"values": np.array(values, float)})
    return io_module.loadmat(file)["values"][0]


def c_array(values):
    return np.ctypeslib.as_array((ctypes.c_double * len(values))(*values))


NUMBERS_WITH_GAPS = {
    "list": viewed(list, list),
    "decimals": viewed(lambda values: [v and Decimal(v) for v in values], list),
    **{f"masked_{t}": from_numpy(partial(masked, dtype=t)) for t in ("i2", ">f8", "O")},
    **{
        f"pandas_{dtype}": from_pandas(dtype)
        for dtype in ("float32", "Int16", "Float64", "object", "category", "int8[pyarrow]")
    },
    "pandas_arrow_bool": viewed(
        lambda values: from_pandas("int8[pyarrow]")(values)[0].astype("bool[pyarrow]"),
        lambda made: need("pyarrow").array(made).to_pylist(),
    ),
    "pandas_arrow_decimal": in_pandas(from_pyarrow(as_decimals)),
    "pandas_arrow_dictionary": in_pandas(from_pyarrow(lambda values: values.dictionary_encode())),
    "pandas_index": from_pandas("Int64", "Index"),
    "pandas_array": from_pandas("UInt8", "array"),
    **{
        f"polars_{dtype}": from_polars(dtype)
        for dtype in ("Int8", "UInt64", "Int128", "Float16", "Float32", "Boolean", "Object")
    },
    "polars_decimal": from_polars("Decimal", 9, 2),
    **{f"pyarrow_{dtype}": from_pyarrow(arrow_as(dtype)) for dtype in ARROW_DIRECT},
    "pyarrow_array": from_pyarrow(arrow_as("int32"), is_chunked=False),
    "pyarrow_decimal": from_pyarrow(as_decimals),
    "pyarrow_float16": from_pyarrow(lambda values: values.cast("float32").cast("float16")),
    "pyarrow_bool8": from_pyarrow(as_bool8),
    "pyarrow_bool": from_pyarrow(lambda values: values.cast("bool")),
    "pyarrow_dictionary": from_pyarrow(lambda values: values.dictionary_encode()),
    "pyarrow_null_entry": from_pyarrow(lambda values: values.dictionary_encode("encode")),
    "pyarrow_run_ends": from_pyarrow(lambda v: need("pyarrow.compute").run_end_encode(v)),
    "narwhals_pandas": from_narwhals(from_pandas("Int64")),
    "narwhals_polars": from_narwhals(from_polars("Int32")),
    "narwhals_pyarrow": from_narwhals(from_pyarrow(arrow_as("int16"))),
    "xarray_categories": viewed(
        lambda values: need("xarray").Dataset({"a": ("row", need("pandas").Categorical(values))}).a,
        lambda made: [None if value != value else value for value in made.values.tolist()],
    ),
    "netcdf": viewed(partial(netcdf_variable, "f4"), lambda made: made[:].tolist()),
    "netcdf_packed": viewed(
        partial(netcdf_variable, "i2", scale_factor=0.5, add_offset=2.0),
        lambda made: made[:].tolist(),
    ),
}

NUMBERS = {
    **NUMBERS_WITH_GAPS,
    **{
        f"numpy_{dtype}": from_numpy(partial(np.array, dtype=np.dtype(dtype).newbyteorder(order)))
        for dtype, order in (("i4", "<"), ("u2", ">"), ("f2", "="), ("g", "="), ("?", "="))
    },
    "ctypes": from_numpy(c_array),
    "array_module": viewed(partial(array.array, "l"), list),
    "pandas_sparse": viewed(lambda v: need("pandas").arrays.SparseArray(v, fill_value=1), list),
    **{
        f"torch_{dtype}": from_torch(dtype)
        for dtype in ("int64", "bool", "float16", "bfloat16", "float8_e4m3fn")
    },
    "torch_with_grad": from_torch("float32", lambda tensor: tensor.requires_grad_()),
    "torch_scalars": viewed(
        lambda values: list(need("torch").tensor(values)), lambda made: [v.item() for v in made]
    ),
    "xarray": viewed(data_array, lambda made: made.values.tolist()),
    "xarray_dask": viewed(lambda v: data_array(v).chunk(3), as_list),
    "pyarrow_scalars": viewed(
        lambda values: list(need("pyarrow", "21").array(values)),
        lambda made: [value.as_py() for value in made],
    ),
    "numpy_field": from_numpy(lambda v: np.rec.fromarrays([np.int8(v), v], names="a,b").b),
    "xarray_variable": viewed(lambda v: data_array(v).variable, lambda made: made.values.tolist()),
    **{f"h5py_{t}": from_numpy(partial(hdf5_dataset, t)) for t in ("<f8", ">i2", "?")},
    "h5py_read": from_numpy(lambda values: hdf5_dataset("<f4", values)[:]),
    "zarr": from_numpy(partial(zarr_array, "<f8")),
    "zarr_read": from_numpy(lambda values: zarr_array("<i4", values)[:]),
    **{
        f"ml_dtypes_{dtype}": from_ml_dtypes(dtype)
        for dtype in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "int4")
    },
    **{f"pillow_{mode}": from_numpy(partial(pillow_row, mode)) for mode in ("1", "L", "I", "F")},
    "lightgbm": from_numpy(lightgbm_labels),
    "matlab": from_numpy(matlab_vector),
}

TEXT_WITH_GAPS = {
    "list": viewed(list, list),
    "masked": from_numpy(masked),
    **{
        f"pandas_{dtype}": from_pandas(dtype)
        for dtype in ("object", "string", "string[pyarrow]", "category")
    },
    **{f"polars_{dtype}": from_polars(dtype) for dtype in ("String", "Categorical", "Object")},
    "polars_enum": from_polars("Enum", ["", "a", "long enough for a buffer", "unused", "é"]),
    **{
        f"pyarrow_{dtype}": from_pyarrow(arrow_as(dtype))
        for dtype in ("string", "large_string", "string_view")
    },
    "pyarrow_dictionary": from_pyarrow(lambda values: values.dictionary_encode()),
    "numpy_strings": from_numpy(partial(np.array, dtype=np.dtypes.StringDType(na_object=None))),
    "narwhals_pandas": from_narwhals(from_pandas("category")),
    "narwhals_polars": from_narwhals(from_polars("Categorical")),
}

TEXT = {
    **TEXT_WITH_GAPS,
    "numpy": from_numpy(np.array),
    "xarray": viewed(data_array, lambda made: made.values.tolist()),
    "h5py": viewed(
        lambda values: hdf5_dataset(need("h5py").string_dtype(), values),
        lambda made: made.asstr()[:].tolist(),
    ),
}


def pandas_frame(columns):
    return need("pandas").DataFrame(columns, index=7 * np.arange(len(columns["a"]))[::-1] ** 2)


# Each makes a table of a dict of lists.
TABLES = {
    "pandas": pandas_frame,
    "pandas_mixed": lambda columns: pandas_frame(columns).astype({"a": "Int8", "b": "category"}),
    "polars": lambda columns: need("polars").DataFrame(columns),
    "polars_mixed": lambda columns: (
        need("polars").DataFrame(columns).cast({"a": need("polars").Decimal(9, 1)})
    ),
    "pyarrow_table": lambda columns: need("pyarrow").table(columns),
    "pyarrow_batch": lambda columns: need("pyarrow").record_batch(columns),
    "pyarrow_from_pandas": lambda columns: need("pyarrow").table(pandas_frame(columns)),
    "narwhals_pandas": lambda columns: need("narwhals").from_native(pandas_frame(columns)),
    "narwhals_polars": lambda columns: need("narwhals").from_native(
        need("polars").DataFrame(columns)
    ),
}
