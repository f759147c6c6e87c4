from strict_gpu import strict_gpu  # noqa: F401
