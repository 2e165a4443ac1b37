from .selector import QuboFeatureSelector as QuboFeatureSelector
