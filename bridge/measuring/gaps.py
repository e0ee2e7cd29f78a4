"""The paper's gap: the right answer's chance less that of the likeliest wrong one."""

import numpy as np
import pandas as pd

from bridge.measuring.cells import Cells


def gaps(cells: Cells) -> pd.DataFrame:
    """For each budget: the mean `gap`, the share of problems where it is positive (`ahead`), and their mean `lead`."""
    answers = cells.answers
    most = np.zeros((2, len(cells)))
    np.maximum.at(most, ((answers.credit > 0.5).astype(int), answers.cell), answers.votes)
    gap = (most[1] - most[0]) / cells.total
    ahead = (gap > 0).astype(float)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame({"gap": cells.mean(gap), "ahead": cells.mean(ahead), "lead": cells.mean(gap, ahead)})
