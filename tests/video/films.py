"""Small videos made with PyAV, and their frames as PyAV decodes them."""

from fractions import Fraction

import av
import numpy as np


def moving_pictures(count, width=96, height=64):
    """A texture that slides, so that every frame differs and depends on its neighbours."""
    coarse = np.random.default_rng(0).integers(0, 256, (height, width + count, 3), np.uint8)
    texture = coarse.repeat(4, 0).repeat(4, 1)
    return [np.ascontiguousarray(texture[:height, i : i + width]) for i in range(count)]


def write(path, pictures, codec="libx264", *, ms=None, options=(), muxing=(), prepare=None, **tags):
    """`ms` has each frame's time. `tags` are attributes of the codec's context."""
    with av.open(str(path), "w", options=dict(muxing)) as file:
        stream = file.add_stream(codec, 25, dict(options))
        stream.height, stream.width = pictures[0].shape[:2]
        context = stream.codec_context
        for name, value in {
            "pix_fmt": "yuv420p",
            "gop_size": 12,
            "thread_count": 1,
            **tags,
        }.items():
            setattr(context, name, value)
        if ms is not None:
            context.time_base = stream.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for i, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                format=context.pix_fmt,
                dst_colorspace="itu709" if tags.get("colorspace") == 1 else "itu601",
                dst_color_range="JPEG" if tags.get("color_range") == 2 else "MPEG",
            )
            frame.pts, frame.time_base = (
                (i if ms is None else int(ms[i])),
                context.time_base or Fraction(1, 25),
            )
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def write_still(path, picture, count):
    """A long video, made without encoding it: one key frame, and its successor again and again."""
    short = write(path.with_name("short.avi"), [picture] * 2, "mpeg4")
    with av.open(short) as source, av.open(path, "w") as file:
        stream = file.add_stream_from_template(source.streams.video[0])
        data = [bytes(packet) for packet in source.demux()]
        for i in range(count):
            packet = av.Packet(data[min(i, 1)])
            packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, i, i, i == 0
            packet.time_base = Fraction(1, 25)
            file.mux(packet)
    short.unlink()
    return path


def decode(path):
    """The frames in order, unrotated, and their times."""
    with av.open(str(path)) as file:
        frames = list(file.decode(file.streams.best("video")))
        return [f.to_ndarray(format="rgb24") for f in frames], [f.time for f in frames]


def packets(path):
    """Each packet's place in the file, its length, and the frame that it is shown as."""
    with av.open(str(path)) as file:
        found = [(p.pos, p.size, p.pts) for p in file.demux(video=0) if p.size]
    times = sorted(pts for _, _, pts in found)
    return [(position, size, times.index(pts)) for position, size, pts in found]


def overwrite(path, position, data):
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(data)
