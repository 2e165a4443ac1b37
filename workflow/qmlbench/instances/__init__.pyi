from .selector import QuboInstanceSelector as QuboInstanceSelector
