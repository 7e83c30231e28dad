"""Signal and image processing."""

import io
import logging
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy import fft, ndimage, signal
from scipy.io import wavfile

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)


def noisy_shapes(side, seed):
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    shapes = (x**2 + y**2 < 0.4) + 0.5 * (np.abs(x - y) < 0.2)
    return shapes + np.random.default_rng(seed).normal(0, 0.1, (side, side))


@accelerate
def canny(image, sigma=1.5, low=0.15, high=0.5):
    smooth = ndimage.gaussian_filter(image, sigma)
    gx, gy = ndimage.sobel(smooth, 1), ndimage.sobel(smooth, 0)
    strength, angle = np.hypot(gx, gy), np.rad2deg(np.arctan2(gy, gx)) % 180
    thin = np.zeros_like(strength)
    for i in range(1, image.shape[0] - 1):
        for j in range(1, image.shape[1] - 1):
            if angle[i, j] < 22.5 or angle[i, j] >= 157.5:
                before, after = strength[i, j - 1], strength[i, j + 1]
            elif angle[i, j] < 67.5:
                before, after = strength[i - 1, j - 1], strength[i + 1, j + 1]
            elif angle[i, j] < 112.5:
                before, after = strength[i - 1, j], strength[i + 1, j]
            else:
                before, after = strength[i - 1, j + 1], strength[i + 1, j - 1]
            if strength[i, j] >= max(before, after):
                thin[i, j] = strength[i, j]
    labels, count = ndimage.label(thin > low, np.ones((3, 3)))
    logger.info("%d candidate edges", count)
    return np.isin(labels, np.unique(labels[thin > high]))


@program(24, 220)
def canny_edges(side):
    return canny(noisy_shapes(side, 0))


@accelerate
def detect_beats(ecg, rate):
    sections = signal.butter(2, [5, 15], "bandpass", fs=rate, output="sos")
    energy = np.convolve(np.diff(signal.sosfiltfilt(sections, ecg)) ** 2, np.ones(30) / 30, "same")
    beats, peak, noise = [], energy[: 2 * rate].max(), 0.0
    for i in range(1, len(energy) - 1):
        if energy[i - 1] < energy[i] >= energy[i + 1]:
            if energy[i] > noise + 0.25 * (peak - noise) and (not beats or i - beats[-1] > rate // 4):
                beats.append(i)
                peak += 0.125 * (energy[i] - peak)
                if len(beats) > 1 and beats[-1] - beats[-2] > 1.5 * rate:
                    warnings.warn(f"a pause before {i / rate:.1f} s", stacklevel=1)
            else:
                noise += 0.125 * (energy[i] - noise)
    return {"beats": beats, "bpm": 60 * rate / np.diff(beats).mean()}


@program(2000, 150000)
def heartbeat_detection(n):
    spikes = np.zeros(n)
    spikes[100::200] = 1
    spikes[900::20000] = 0
    ecg = np.convolve(spikes, signal.windows.gaussian(21, 3), "same")
    return detect_beats(ecg + np.random.default_rng(1).normal(0, 0.03, n), 250)


def frames(samples, size, hop):
    for start in range(0, len(samples) - size + 1, hop):
        yield start, samples[start : start + size]


@accelerate
def denoise_file(source, destination, size=256):
    rate, samples = wavfile.read(source)
    samples = samples.astype(np.float64) / 32768
    window, out, floor = signal.get_window("hann", size), np.zeros(len(samples)), None
    for start, frame in frames(samples, size, size // 2):
        spectrum = fft.rfft(frame * window)
        power = np.abs(spectrum) ** 2
        floor = power if floor is None else np.where(power < floor, 0.7 * floor + 0.3 * power, floor * 1.02)
        gain = np.maximum(1 - 2 * floor / (power + 1e-12), 0.05)
        out[start : start + size] += fft.irfft(spectrum * gain)
    wavfile.write(destination, rate, out)
    print(f"wrote {destination.name}: {len(out) / rate:.1f} s")


@program(2000, 160000)
def spectral_subtraction(n):
    t = np.arange(n) / 8000
    noisy = 0.4 * np.sin(2 * np.pi * 440 * t) * (t % 1 > 0.5) + np.random.default_rng(2).normal(0, 0.05, n)
    with tempfile.TemporaryDirectory() as folder:
        wavfile.write(Path(folder, "in.wav"), 8000, (noisy * 32767).astype(np.int16))
        denoise_file(Path(folder, "in.wav"), Path(folder, "out.wav"))
        return wavfile.read(Path(folder, "out.wav"))


@accelerate
def total_variation(image, weight=0.15, iterations=40, show=False):
    px, py, energies = np.zeros_like(image), np.zeros_like(image), []
    began = time.time()
    for k in range(iterations):
        u = image + weight * (px - np.roll(px, 1, 1) + py - np.roll(py, 1, 0))
        gx, gy = np.roll(u, -1, 1) - u, np.roll(u, -1, 0) - u
        norm = np.sqrt(gx**2 + gy**2)
        px = (px + 0.125 / weight * gx) / (1 + 0.125 / weight * norm)
        py = (py + 0.125 / weight * gy) / (1 + 0.125 / weight * norm)
        energies.append(0.5 * np.sum((u - image) ** 2) + weight * norm.sum())
        logger.debug("iteration %d: energy %.3f after %.2f s", k, energies[-1], time.time() - began)
    if show:
        import matplotlib.image

        matplotlib.image.imsave(io.BytesIO(), u[::4, ::4], cmap="gray", format="png")
    return u, energies


@program(16, 320)
def total_variation_denoising(side):
    return total_variation(noisy_shapes(side, 3), show=True)


@accelerate
def remove_baseline(spectra, smoothness=1e4, asymmetry=0.02, rounds=8):
    n = spectra.shape[1]
    difference = scipy.sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], shape=(n - 2, n))
    penalty = smoothness * (difference.T @ difference)
    corrected, peaks = [], []
    for spectrum in spectra:
        weights = np.ones(n)
        for _ in range(rounds):
            baseline = scipy.sparse.linalg.spsolve(
                (scipy.sparse.diags(weights) + penalty).tocsc(), weights * spectrum
            )
            weights = np.where(spectrum > baseline, asymmetry, 1 - asymmetry)
        corrected.append(signal.savgol_filter(spectrum - baseline, 11, 3))
        peaks.append(signal.find_peaks(corrected[-1], prominence=0.5)[0].tolist())
    return np.stack(corrected), peaks


@program(1, 10)
def raman_baselines(count):
    x = np.linspace(0, 10, 500)
    clean = 0.05 * x**2 + sum(np.exp(-(((x - centre) / 0.08) ** 2)) for centre in (2, 4.5, 7))
    return remove_baseline(clean + np.random.default_rng(4).normal(0, 0.02, (count, 500)))
