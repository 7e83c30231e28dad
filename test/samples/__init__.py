"""Sample calls of every NumPy and SciPy entry in the function table. Each module here may have `SAMPLES`."""

import importlib
import pkgutil


def all_samples():
    modules = (importlib.import_module(f"{__name__}.{x.name}") for x in pkgutil.iter_modules(__path__))
    return [sample for module in modules for sample in getattr(module, "SAMPLES", ())]
