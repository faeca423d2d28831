cli_sources = files(
  'agreement.c', 'bench.c', 'camera.c', 'configs.c', 'console.c',
  'difference.c', 'histogram.c', 'infer.c', 'inspect.c', 'lines.c', 'load.c', 'main.c',
  'measure.c', 'npy.c', 'option_table.c', 'option_values.c', 'options.c',
  'plan.c', 'rig.c', 'roster.c', 'run.c', 'save.c', 'savings.c', 'secondaries.c',
  'serve.c', 'source.c', 'summary.c', 'tensors.c', 'triton_flags.c', 'verify.c', 'warmth.c')
if get_option('b_sanitize').contains('address')
  cli_sources += files('sanitizer.c')
elif get_option('b_sanitize') == 'thread'
  cli_sources += files('../tests/support/glib_order.c')
endif

subdir('explain')
subdir('live')
subdir('watch')
