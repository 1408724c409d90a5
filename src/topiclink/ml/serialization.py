"""Conversion between dataclasses of arrays or CSR matrices and the named arrays that a `ModelStore` saves.

A field is stored as `PREFIX_NAME`, and a CSR matrix as four arrays with a further suffix. `NAME` is the field's name,
unless the dataclass maps it to another in a class variable `STORED_NAMES`.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

T = TypeVar("T")

_CSR_ATTRIBUTES = ("data", "indices", "indptr", "shape")


def flatten_dataclass(instance: Any, prefix: str) -> dict[str, np.ndarray]:
    """Return the arrays of `instance`, by stored name."""
    arrays: dict[str, np.ndarray] = {}
    for field_name, stored_name in _get_stored_names(type(instance), prefix).items():
        value = getattr(instance, field_name)
        if isinstance(value, csr_array):
            # Without the canonical format, SciPy would later try to sort the read-only memory map in place.
            value.sum_duplicates()
            for attribute in _CSR_ATTRIBUTES:
                arrays[f"{stored_name}_{attribute}"] = np.asarray(getattr(value, attribute))
        else:
            arrays[stored_name] = value
    return arrays


def restore_dataclass(dataclass_type: type[T], arrays: Mapping[str, np.ndarray], prefix: str) -> T:
    """Invert `flatten_dataclass`. A missing array raises KeyError, and an invalid matrix ValueError."""
    values = {
        field_name: arrays[stored_name] if stored_name in arrays else _restore_matrix(arrays, stored_name)
        for field_name, stored_name in _get_stored_names(dataclass_type, prefix).items()
    }
    return dataclass_type(**values)


def _get_stored_names(dataclass_type: Any, prefix: str) -> dict[str, str]:
    overrides = getattr(dataclass_type, "STORED_NAMES", {})
    return {field.name: f"{prefix}_{overrides.get(field.name, field.name)}" for field in fields(dataclass_type)}


def _restore_matrix(arrays: Mapping[str, np.ndarray], stored_name: str) -> csr_array:
    data, indices, indptr, shape = (arrays[f"{stored_name}_{attribute}"] for attribute in _CSR_ATTRIBUTES)
    matrix = csr_array((data, indices, indptr), tuple(shape))
    matrix.check_format()  # SciPy's compiled loops do not check the bounds of the indices.
    return matrix
