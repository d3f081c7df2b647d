"""Made-up films whose frames show their own numbers."""

from fractions import Fraction

import numpy as np

FRAME_RATE = 10
SOUND_RATE = 16_000


def write_film(path, brightness, sound=None, codec="libx264"):
    """Save a grey frame for each value from 0 to 255, with a soundtrack at SOUND_RATE if one is given."""
    import av

    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, FRAME_RATE, width=48, height=32, pix_fmt="yuv420p", gop_size=7)
        video.bit_rate = 400_000
        audio = None if sound is None else container.add_stream("aac", SOUND_RATE, layout="mono")
        for value in brightness:
            container.mux(
                video.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), value, np.uint8), "rgb24"))
            )
        container.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(np.float32(sound)[None], "fltp", "mono")
            frame.sample_rate = SOUND_RATE
            frame.time_base = Fraction(1, SOUND_RATE)
            frame.pts = 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return path
