from importlib.util import find_spec

from strict_gpu import strict_gpu  # noqa: F401

collect_ignore_glob = [] if find_spec("triton") else ["test_*.py"]  # macOS has none
