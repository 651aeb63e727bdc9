import threading
import warnings

from clexplore.muting import muted


def test_only_the_thread_and_the_category_are_muted_and_the_filters_come_back():
    with warnings.catch_warnings(record=True, action="always") as caught:
        before = list(warnings.filters)
        with muted(RuntimeWarning):
            warnings.warn("mine", RuntimeWarning, stacklevel=1)
            warnings.warn("another kind", UserWarning, stacklevel=1)
            other = threading.Thread(target=warnings.warn, args=("theirs", RuntimeWarning))
            other.start()
            other.join()
        assert warnings.filters == before
    assert [str(each.message) for each in caught] == ["another kind", "theirs"]
