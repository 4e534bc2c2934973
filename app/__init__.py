from mixcheck.core.lazy import lazy_names
__getattr__ = lazy_names(__name__, {"check": ".compare.checking", "Prior": ".models.prior"})
