import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent

# Numba's cache misses edits to a function that a cached one calls in another file.
sources = (path.read_bytes() for path in sorted((ROOT / "streammmd").rglob("*.py")))
digest = hashlib.sha256(b"".join(text for text in sources if b"@jit" in text)).hexdigest()[:12]
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".numba_cache" / digest))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel already

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
