from .estimator import QuboKMedoids as QuboKMedoids
