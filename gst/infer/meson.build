gst_sources += files(
  'backlog.c', 'element.c', 'inlet.c', 'job.c', 'messages.c', 'models.c', 'nvmm.c', 'outlet.c', 'pads.c',
  'pool.c', 'properties.c', 'setup.c', 'timing.c')
