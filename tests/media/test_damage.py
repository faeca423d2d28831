"""A damaged video gives only frames that are right, under their own numbers, and says which it lacks."""

import re
import struct
import subprocess

import numpy as np
import pytest
from media.card import ffmpeg, ffprobe

from cli import kit

FRAMES, GROUP = 150, 25
H264 = "-c:v libx264 -preset veryfast -sc_threshold 0"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none:scenecut=0"
VP9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 400k"
KINDS = {
    "h264.mp4": H264,
    "open-groups.mp4": f"{H264} -x264-params open-gop=1",
    "hevc.mp4": HEVC,
    "av1.mp4": "-c:v libaom-av1 -usage realtime -cpu-used 8 -b:v 400k",
    "h264.mkv": f"{H264} -cluster_time_limit 500",
    "vp9.webm": f"{VP9} -cluster_time_limit 500",
    "h264.ts": H264,
    "h264.avi": H264,
    "mpeg4.avi": "-c:v mpeg4 -bf 2 -q:v 5",
    "msmpeg4.avi": "-c:v msmpeg4 -q:v 5",
    "mjpeg.avi": "-c:v mjpeg -q:v 20",
}


@pytest.fixture(scope="module")
def run(abreast, tmp_path_factory):
    """The finished process, and a small copy of each frame by its number."""
    model = kit.save_identity(tmp_path_factory.mktemp("model") / "identity.onnx", [1, 3, 24, 32])

    def frames(path, status=0):
        done = abreast("run", model, path, "--layout", "raw", status=status)
        return done, {line["frame"]: (line["pts_ns"], line["outputs"][0]["data"]) for line in kit.lines(done)}

    return frames


@pytest.fixture(scope="module", params=KINDS)
def whole(request, run, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / request.param
    scene = (
        "-f lavfi -i testsrc2=size=256x192:rate=25 -f lavfi -i sine -c:a",
        "libopus" if "webm" in path.name else "mp2",
    )
    options = f"{' '.join(scene)} -t {FRAMES / 25} -g {GROUP} {KINDS[path.name]} -movflags faststart"
    frames = run(ffmpeg(*options.split(), path))[1]
    assert list(frames) == list(range(FRAMES))
    assert np.diff([pts_ns for pts_ns, _ in frames.values()]).tolist() == [40_000_000] * (FRAMES - 1)
    return path, frames


def within_packet(path, index):
    position, size = max((int(position), int(size)) for size, position in ffprobe(path, "packet=size,pos")[: index + 1])
    return position + size // 2


@pytest.mark.parametrize("packet", [58, 75])
def test_a_stretch_of_zeros_leaves_a_gap(run, whole, tmp_path, packet):
    path, right = whole
    data, start, end = bytearray(path.read_bytes()), within_packet(path, packet), within_packet(path, packet + 10)
    data[start:end] = bytes(end - start)
    (damaged := tmp_path / path.name).write_bytes(data)
    done, frames = run(damaged, status=1)
    assert [number for number in frames if frames[number] != right[number]] == []
    first, last = map(int, re.search(r"frames (\d+) to (\d+) are missing", kit.complaint(done)).groups())
    assert sorted(set(right) - set(frames)) == list(range(first, last + 1))
    assert packet - 8 <= first and last <= packet + 10 + GROUP + 12


def test_a_video_that_is_cut_short_says_so(run, whole, tmp_path):
    (path, right), packet = whole, 58
    (cut := tmp_path / path.name).write_bytes(path.read_bytes()[: within_packet(path, packet)])
    done, frames = run(cut, status=1)
    assert f"broke off after {len(frames)} frames: the file is truncated" in kit.complaint(done)
    assert len(frames) >= packet - 8 and all(frames[number] == right[number] for number in range(len(frames)))


def test_a_lost_fragment_is_not_taken_for_the_end(run, tmp_path):
    options = f"-f lavfi -i testsrc2=size=256x192 -t 3 -g {GROUP} {H264} -movflags frag_keyframe+empty_moov"
    path = ffmpeg(*options.split(), tmp_path / "fragments.mp4")
    assert len(run(path)[1]) == 3 * GROUP
    data = bytearray(path.read_bytes())
    at = data.rindex(b"moof") - 4
    data[at : at + 512] = bytes(512)
    path.write_bytes(data)
    assert "truncated or damaged" in kit.complaint(run(path, status=1)[0])


@pytest.mark.parametrize("codec", [H264, HEVC])
def test_frames_keep_their_numbers_if_the_first_are_lost(run, tmp_path, codec):
    path = ffmpeg(*f"-f lavfi -i testsrc2=size=256x192 -t 3 -g {GROUP} {codec}".split(), tmp_path / "start.mkv")
    right, data = run(path)[1], bytearray(path.read_bytes())
    start, end = within_packet(path, 0), within_packet(path, 3)
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    frames = run(path, status=1)[1]
    assert len(frames) >= GROUP and all(frames[number] == right[number] for number in frames)


@pytest.mark.parametrize("codec", [H264, HEVC])
def test_several_edits_are_no_damage(run, tmp_path, codec):
    options = f"-f lavfi -i testsrc2=size=256x192 -t 4 -g {GROUP} {codec} -video_track_timescale 1000"
    path = ffmpeg(*options.split(), tmp_path / "edited.mp4")
    right, movie, spans = run(path)[1], bytearray(path.read_bytes()), [(10, 30), (60, 80), (5, 15)]
    at = movie.rindex(b"elst") - 4
    (delay,) = struct.unpack_from(">i", movie, at + 20)
    edits = b"".join(struct.pack(">IiI", (end - start) * 40, delay + start * 40, 1 << 16) for start, end in spans)
    movie[at + 12 : at + 28] = struct.pack(">I", len(spans)) + edits
    for name in b"moov", b"trak", b"edts", b"elst":
        at = movie.rindex(name) - 4
        struct.pack_into(">I", movie, at, struct.unpack_from(">I", movie, at)[0] + len(edits) - 12)
    path.write_bytes(movie)
    shown = [pixels for _, pixels in run(path)[1].values()]
    assert shown == [right[number][1] for span in spans for number in range(*span)]


@pytest.mark.parametrize("codec, name", [(H264, "h264"), (f"{HEVC} -tag:v hvc1", "h265")])
def test_a_lost_rtp_packet_garbles_no_frame(run, tmp_path, codec, name):
    path = ffmpeg(*f"-f lavfi -i testsrc2=size=256x192 -t 5 -g {GROUP} {codec} -bf 0".split(), tmp_path / "sent.mp4")
    stream = tmp_path / "stream"
    sender = f"filesrc location={path} ! qtdemux ! rtp{name}pay mtu=300 config-interval=-1 ! rtpstreampay ! filesink"
    subprocess.run(["gst-launch-1.0", "-q", *sender.split(), f"location={stream}"], check=True, timeout=60)
    caps = f"application/x-rtp-stream,media=video,clock-rate=90000,encoding-name={name.upper()}"
    source = f"gst:filesrc location={stream} ! {caps} ! rtpstreamdepay"
    right, data, packets = [pixels for _, pixels in run(source)[1].values()], stream.read_bytes(), []
    while data:
        size = 2 + int.from_bytes(data[:2])
        packets.append(data[:size])
        data = data[size:]
    del packets[len(packets) * 7 // 10], packets[len(packets) * 3 // 10]
    stream.write_bytes(b"".join(packets))
    shown = [pixels for _, pixels in run(source)[1].values()]
    assert len(right) == 5 * GROUP and 3 * GROUP <= len(shown) < len(right)
    assert sum(pixels not in right for pixels in shown) == 0 and shown[-1] == right[-1]
