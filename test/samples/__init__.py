"""Sample calls of every NumPy and SciPy entry in the function table. Each module here may have `SAMPLES`."""

import importlib
import pkgutil


def all_samples(leaving_out=()):
    names = (x.name for x in pkgutil.iter_modules(__path__) if x.name not in leaving_out)
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return [sample for module in modules for sample in getattr(module, "SAMPLES", ())]
