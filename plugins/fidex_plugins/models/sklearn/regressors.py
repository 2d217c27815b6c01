"""Any regressor with scikit-learn's interface that no other adapter reads."""

from fidex_plugins.models._black_box import BlackBox
from fidex_plugins.models._estimator import EstimatorRegressor


class BlackBoxRegressor(EstimatorRegressor, BlackBox):
    pass
