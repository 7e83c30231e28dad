"""Refuses, on import, a build of Python on which compiled code would corrupt memory."""

import sysconfig

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    raise ImportError(
        "Oarlock does not run on a free-threaded build of Python, even with the GIL turned on: its machine code "
        "relies on the GIL, and on the standard build's layout of objects. Use the standard build."
    )
