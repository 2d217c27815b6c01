from sklearn.datasets import load_digits
from sklearn.naive_bayes import BernoulliNB

from fidex_core.testing import AdapterCase, PackageCase, parametrize_with_checks


def fit(dtype="float64"):
    X, y = load_digits(n_class=3, return_X_y=True)
    X = (X[:, 26:38] / 10).astype(dtype)
    return BernoulliNB(binarize=0.6).fit(X, y), X


@parametrize_with_checks(
    [
        AdapterCase("bernoulli-nb", fit),
        AdapterCase("bernoulli-nb", lambda: fit("float32"), id="float32"),
        PackageCase("fidex-example"),
    ]
)
def test_adapter(check):
    check()
