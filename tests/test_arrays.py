import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from topiclink.arrays import MIN_PYARROW_SIZE, factorize_array, put_rows, sort_with_order


@given(st.lists(st.integers(0, 5) | st.integers(0, 2**31 - 1)))
def test_sorting_with_the_order_agrees_with_numpy(numbers):
    values = np.array(numbers, np.uint32)
    ordered, order = sort_with_order(values)
    assert ordered.tolist() == sorted(numbers)
    assert order.tolist() == values.argsort(kind="stable").tolist()


@given(st.lists(st.integers(0, 9) | st.integers(0, 2**64 - 1)), st.sampled_from([1, MIN_PYARROW_SIZE]))
def test_distinct_keys_come_in_the_order_of_first_use_however_many_there_are(numbers, repeats):
    keys = np.tile(np.array(numbers, np.uint64), repeats)
    unique, inverse = factorize_array(keys)
    assert unique.tolist() == list(dict.fromkeys(numbers))
    assert (unique[inverse] == keys).all()


@given(st.lists(st.integers(0, 6), unique=True))
def test_put_rows_agrees_with_assignment(row_indices):
    matrix, expected = np.ones((2, 7, 3), np.float32)
    rows = np.arange(3.0 * len(row_indices)).reshape(3, -1).T
    put_rows(matrix, np.array(row_indices, np.intp), rows)
    expected[row_indices] = rows
    assert (matrix == expected).all()
