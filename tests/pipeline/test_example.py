"""examples/track.c, which uses only public headers."""

import subprocess

from cli import live_kit


def test_it_tracks_and_classifies_on_rtsp_cameras(binary, detector, tints, rtsp_camera):
    camera = rtsp_camera().start(live_kit.footage("red"), live_kit.footage("blue"))
    command = [binary.parent / "examples" / "track", detector, f"red={tints}", camera.url(0), camera.url(1)]
    wanted = {f"camera 0: red #{track} is reddish\n" for track in range(1, 17)}
    wanted |= {f"camera 1: blue #{track} is not classified\n" for track in range(1, 17)}
    with subprocess.Popen(["timeout", "60", *command], stdout=subprocess.PIPE, text=True) as example:
        seen = []
        while min(map(seen.count, wanted)) < 3:
            seen.append(example.stdout.readline())
            assert seen[-1] in wanted
        example.terminate()
