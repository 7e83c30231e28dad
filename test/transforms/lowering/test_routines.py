"""Calls into libraries that allocate for themselves."""

import sys

import pytest

import processes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_transform_without_room_for_its_workspace_raises(tmp_path):
    (tmp_path / "spectra.py").write_text("import numpy as np\ndef spectrum(z):\n    return np.fft.fft(z)\n")
    script = """
        import resource, numpy as np, oarlock, spectra
        spectrum = oarlock.jit.to_static(spectra.spectrum)
        spectrum(z := np.ones(1_000_003, complex))  # A prime length takes many times its size.
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2 * z.nbytes,) * 2)
        try:
            spectrum(z)
        except MemoryError:
            print("refused")
    """
    assert processes.run(script, tmp_path) == "refused"
