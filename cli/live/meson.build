cli_sources += files('accounts.c', 'crew.c', 'feed.c', 'health.c')
