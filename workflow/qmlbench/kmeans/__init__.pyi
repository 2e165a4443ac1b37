from .circuit import CircuitDistance as CircuitDistance
from .circuit import SwapTest as SwapTest
from .estimator import QuantumKMeans as QuantumKMeans
from .noise import Noise as Noise
