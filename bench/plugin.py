"""The tick of five triggered Bayer cameras through gst-launch-1.0, beside the command's."""

from collections.abc import Sequence
from fractions import Fraction

from bench.clips import Clip, ClipStore
from bench.command import Abreast, slowest_of_each_tick
from bench.demosaic import BAYER_SOURCE, PLAIN_SENSOR
from bench.models import Model
from bench.timing import ABREAST, PLUGIN, Effort, Row, alternate, announce
from bench.tools import plugin
from bench.tools.detectors import json_lines

# In the first ones the plugin's files are still being read, which the command does before its first trigger.
WARM_UP_TICKS = 3
# The period over a tick. No trigger of the plugin's waits for a late tick, so one must not reach into the next.
SLACK = 2


def _triggered(clip: Clip, period_s: Fraction) -> str:
    """Frames wait in memory, and leave on the clock. Latency counts from their timestamps, as from a trigger."""
    height, width = BAYER_SOURCE
    caps = f"video/x-bayer,format={PLAIN_SENSOR.pattern}{PLAIN_SENSOR.bits}le,width={width},height={height}"
    rate = f"{period_s.denominator}/{period_s.numerator}"
    return (
        f'filesrc location="{clip.path}" ! rawvideoparse format=gray16-le width={width} height={height} '
        f"framerate={rate} ! capssetter replace=true join=false caps={caps},framerate={rate} ! "
        "queue max-size-bytes=0 max-size-time=0 ! clocksync"
    )


def _plugin_ticks_ms(
    abreast: Abreast, model: Model, clips: Sequence[Clip], ticks: int, period_s: Fraction
) -> list[float]:
    properties = f'model="{model.path}" bayer-shift={PLAIN_SENSOR.shift} sync-inputs=true drop-frames=false'
    pipeline = plugin.to_lines([_triggered(clip, period_s) for clip in clips], properties)
    done = plugin.launch(pipeline, plugin.environment(abreast.binary))
    if done.returncode or len(lines := json_lines(done.stdout)) != ticks * len(clips):
        raise SystemExit(f"gst-launch-1.0 {pipeline} did not answer every frame: {done.stderr}")
    return slowest_of_each_tick(lines)


def measure_plugin(abreast: Abreast, store: ClipStore, model: Model, effort: Effort) -> Row:
    announce(f"{model.name}: the plugin's tick")
    ticks = WARM_UP_TICKS + effort.ticks_a_round
    clips = store.bayer_rig(ticks)

    def command_ticks_ms(period_s: float) -> list[float]:
        sources = [clip.source for clip in clips]
        return abreast.ticks_ms(model.path, sources, ticks, period_s, *PLAIN_SENSOR.options())[WARM_UP_TICKS:]

    period_s = Fraction(round(SLACK * max(command_ticks_ms(0.001))), 1000)
    turns = {
        ABREAST: lambda: command_ticks_ms(float(period_s)),
        PLUGIN: lambda: _plugin_ticks_ms(abreast, model, clips, ticks, period_s)[WARM_UP_TICKS:],
    }
    row = {"model": model.name, "cameras": len(clips), "period_s": float(period_s)}
    return row | {"contenders": alternate(turns, effort.rounds)}
