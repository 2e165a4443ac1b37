from .annealer_model import AnnealerModel as AnnealerModel
from .estimator import Qubo as Qubo
from .problem import ChooseK as ChooseK
from .problem import Solution as Solution
from .sampler import FixedKSampler as FixedKSampler
from .solvers import solve as solve
