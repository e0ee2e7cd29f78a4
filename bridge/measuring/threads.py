"""Our matrices are small, so BLAS's threads gain little, and they spin while another job holds one of their cores."""

from functools import partial

import numpy as np  # noqa: F401  (the controller sees only the libraries that are loaded)
from threadpoolctl import ThreadpoolController

one_thread = partial(ThreadpoolController().limit, limits=1, user_api="blas")
