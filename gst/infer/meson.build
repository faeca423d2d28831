gst_sources += files(
  'queue.c', 'element.c', 'sink_pad.c', 'job.c', 'messages.c', 'models.c', 'nvmm.c', 'src_pad.c', 'pads.c',
  'pool.c', 'properties.c', 'setup.c', 'timing.c')
