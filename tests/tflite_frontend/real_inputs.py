"""Pictures and sound for the public models."""

import numpy as np
from PIL import Image
from skimage import data


def photo(size, name="astronaut"):
    """Return a batch of one square picture, from 0 to 255."""
    image = Image.fromarray(getattr(data, name)()).resize((size, size))
    return np.asarray(image, np.float32)[None]


def spoken_vowel():
    """Return the spectrogram of a synthetic "ah" amid silence: 59 frames of 49 int8 bands."""
    time, harmonics = np.arange(60 * 256) / 16000, np.arange(1, 33)[:, None]
    gains = sum(1 / (1 + ((120 * harmonics - peak) / 120) ** 2) for peak in (700, 1200, 2600))
    sound = (gains * np.sin(2 * np.pi * harmonics * (120 * time + 20 * time**2))).sum(0)
    sound *= np.exp(-(((time - 0.5) / 0.15) ** 2))
    frames = np.lib.stride_tricks.sliding_window_view(sound, 512)[::256] * np.hanning(512)
    bands = np.abs(np.fft.rfft(frames))[:, 1:148].reshape(59, 49, 3).sum(-1)
    return np.clip(45 * np.log1p(bands) - 128, -128, 127).astype(np.int8)[None, ..., None]
