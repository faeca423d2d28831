models_sources = files('desk.c', 'host.c', 'layout.c', 'metrics.c', 'order.c', 'page.c', 'parameters.c', 'pictures.c',
  'queue.c', 'reply.c', 'repository.c', 'statistics.c', 'submission.c', 'version.c')
