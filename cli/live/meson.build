cli_sources += files('accounts.c', 'arrival.c', 'await.c', 'crew.c', 'feed.c', 'health.c', 'liveness.c', 'rtsp.c',
  'sensor.c')
