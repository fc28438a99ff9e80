import numpy as np
import pytest
from sklearn.utils import estimator_checks as checks

from passerby.transformers import EnergyPCA, TangentMapping, TensorDescriptor


def test_scikit_learns_checks():
    results = checks.check_estimator(EnergyPCA(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("estimator", [TangentMapping(), TensorDescriptor()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_no_attributes_set_in_init,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_mixin_order,
        checks.check_valid_tag_types,
        checks.check_transformers_unfitted,
    ],
)
def test_the_checks_that_need_no_table(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("shape", [(4, 9), (4, 3, 2), (4, 2, 2)])
def test_matrices_of_another_shape_are_refused(shape):
    fitted = TangentMapping().fit(np.tile(np.eye(3), (4, 1, 1)))
    with pytest.raises(ValueError, match=r"\(n, \.\.\., 3, 3\)"):
        fitted.transform(np.ones(shape))
