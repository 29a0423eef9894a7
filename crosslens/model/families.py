"""What is known of a family of encoders."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class GoodMatchRule:
    """The cosine that a hit needs to count as a good match."""

    min_top_score: float = -1.0  # if even the best hit is under this, none is good
    min_score: float = -1.0
    min_share_of_top: float = 0.0

    def lowest_good_score(self, top_score: float) -> float:
        """The score from which a hit is good, in a search whose best hit has `top_score`."""
        if top_score < self.min_top_score:
            return math.inf
        return max(self.min_score, self.min_share_of_top * top_score)
